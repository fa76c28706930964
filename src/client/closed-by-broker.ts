import type { Fields } from '../protocols/amqp/codec/method-table.js';

/** The broker closed a channel or the connection. */
export class ClosedByBroker extends Error {
  override readonly name = 'ClosedByBroker';
  /** The AMQP reply code. */
  readonly code: number;
  readonly replyText: string;

  constructor(scope: 'channel' | 'connection', { replyCode, replyText }: Fields<'channel.close'>) {
    super(`the broker closed the ${scope}: ${replyCode} ${replyText}`);
    this.code = replyCode;
    this.replyText = replyText;
  }
}
