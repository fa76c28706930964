import { preconditionFailed } from '../../../base/errors.js';
import { MAX_BODY_SIZE } from '../../../message/message.js';

const LIMIT = 4 * MAX_BODY_SIZE;

/** What a connection has sent that no queue has yet: half-sent messages and open transactions. */
export class UnfinishedBytes {
  private total = 0;

  add(bytes: number): void {
    if (this.total + bytes > LIMIT) {
      throw preconditionFailed(
        `this connection's uncommitted and half-sent messages take more than ${LIMIT} bytes`,
      );
    }
    this.total += bytes;
  }

  remove(bytes: number): void {
    this.total -= bytes;
  }
}
