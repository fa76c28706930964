import type { HoldReason } from '../../../broker/publish-gate.js';
import type { Transport } from './transport.js';

/** A publisher at a rate limit is held many times a second. It is told once, until it has gone this long unheld. */
const CALM_MS = 250;

/** Tells a client, with connection.blocked, that a limit of its vhost holds it. */
export class BlockNotices {
  private calm: NodeJS.Timeout | undefined;
  isBlocked = false;

  constructor(
    private readonly transport: Transport,
    private isWanted: boolean,
  ) {}

  /** Returns `waiting`, at whose end the publish is tried again. */
  hold(reason: HoldReason, waiting: Promise<void>): Promise<void> {
    clearTimeout(this.calm);
    if (!this.isBlocked && this.isWanted) {
      this.transport
        .output()
        .method(0, 'connection.blocked', { reason: `the vhost has reached its ${reason} limit` });
    }
    this.isBlocked = true;
    return waiting.then(() => {
      this.calm = setTimeout(() => this.unblock(), CALM_MS).unref();
    });
  }

  stop(): void {
    this.isWanted = false;
    clearTimeout(this.calm);
  }

  private unblock(): void {
    this.isBlocked = false;
    if (this.isWanted) this.transport.output().method(0, 'connection.unblocked', {});
  }
}
