import { REPLY_CODES } from '../base/errors.js';
import type { Channel, ChannelHandlers } from '../client/channel.js';
import { ClosedByBroker } from '../client/closed-by-broker.js';
import { type ShovelSettings, soleQueueOf } from '../definitions/shovel-shape.js';
import type { ShovelUri } from '../definitions/shovel-uri.js';
import type { Attempt } from './attempt.js';
import type { Link, QueueState } from './link.js';

const CONTENT_TOO_LARGE = 311;
const CAUSED_BY_CONTENT = [
  CONTENT_TOO_LARGE,
  REPLY_CODES.PRECONDITION_FAILED,
  REPLY_CODES.FRAME_ERROR,
  REPLY_CODES.SYNTAX_ERROR,
];

export interface Target extends Readonly<ShovelSettings['destination']> {
  /** Whether a nack means that its one queue is full, and is waited out. Otherwise the message is parked. */
  readonly waitsForRoom: boolean;
}

/** One connection to the destination. It can fail and be replaced while the source keeps its own. */
export class Destination {
  /** Whether all that came before a message which closes the channel is confirmed first. */
  readonly confirmsBeforeClose: boolean;
  /** Whether the channel ignores all that follows a nacked message. */
  readonly stopsAtNack: boolean;

  private constructor(
    readonly link: Link,
    readonly target: Target,
  ) {
    this.confirmsBeforeClose = link.offers('confirms_before_close');
    this.stopsAtNack = target.waitsForRoom && link.offers('stop_at_nack');
  }

  static async open(attempt: Attempt, uri: ShovelUri, target: Target): Promise<Destination> {
    const link = await attempt.open('destination', uri, { stopsAtNack: target.waitsForRoom });
    const destination = new Destination(link, target);
    const { exchange } = target;
    if (soleQueueOf(target) !== undefined) await destination.ensureQueue();
    else if (exchange) await link.waitFor(link.callAlone('exchange.declare', { exchange, passive: true }));
    return destination;
  }

  ensureQueue(): Promise<QueueState> {
    const { queue, queueArguments, isPredeclared } = this.target;
    const name = soleQueueOf(this.target) as string;
    return this.link.waitFor(
      this.link.ensureQueue(name, queueArguments, isPredeclared || queue === undefined),
    );
  }

  async openConfirmChannel(handlers: ChannelHandlers): Promise<Channel> {
    const channel = await this.link.waitFor(this.link.openChannel(handlers));
    await this.link.waitFor(channel.call('confirm.select', {}));
    return channel;
  }

  /** Whether other messages may fare better. A missing exchange or permission that all of them need is waited for. */
  isCausedByMessage(error: unknown): error is ClosedByBroker {
    if (!(error instanceof ClosedByBroker)) return false;
    const { code, replyText } = error;
    const { queue, exchange, key } = this.target;
    if (code !== REPLY_CODES.ACCESS_REFUSED && code !== REPLY_CODES.NOT_FOUND)
      return CAUSED_BY_CONTENT.includes(code);
    if (queue !== undefined) return false;
    return exchange === undefined || (key === undefined && replyText.includes('access to topic'));
  }
}
