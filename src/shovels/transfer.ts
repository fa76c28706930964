import { Condition } from '../base/condition.js';
import { messageOf } from '../base/errors.js';
import type { Channel } from '../client/channel.js';
import type { Delivery, RawMessage } from '../client/message.js';
import type { ShovelSettings } from '../definitions/shovel-shape.js';
import type { Destination } from './destination.js';
import { LARGEST_PREFETCH, type Link } from './link.js';
import { PendingMessages } from './pending-messages.js';
import { Sender } from './sender.js';
import { type Subscription, withoutConsumerTimeout } from './source.js';

const CONSUMER_TAG = 'shovel';

interface TransferPlan extends Subscription {
  readonly ackMode: ShovelSettings['ackMode'];
  /** 0 for no limit. */
  readonly prefetch: number;
  readonly mostBytes: number;
  rewrite(delivery: RawMessage): RawMessage;
  park(delivery: RawMessage, reason: string): Promise<void>;
  onForwarded(): void;
}

/** One consumer at the source, and its messages until they are safe. It outlasts connections to the destination. */
export class Transfer {
  readonly pending: PendingMessages;
  readonly sender: Sender;
  private taken = 0;
  private isFinishing = false;
  private cancelling: Promise<void> | undefined;
  private isCancelled = false;
  private readonly becameIdle = new Condition();
  private readonly idle = this.becameIdle.next();
  private readonly acks: ShovelSettings['ackMode'];
  private readonly prefetch: number;

  constructor(
    private readonly link: Link,
    private readonly channel: Channel,
    private readonly plan: TransferPlan,
  ) {
    const { ackMode, prefetch, limit, reader, countdown } = plan;
    // With no acks, what is delivered past the limit would be lost. A stream demands acks and a prefetch.
    const isBounded = Number.isFinite(limit) || reader.isStream;
    this.acks = ackMode === 'no-ack' && isBounded ? 'on-publish' : ackMode;
    this.prefetch = isBounded ? Math.min(prefetch || LARGEST_PREFETCH, limit) : prefetch;
    this.pending = new PendingMessages(channel, {
      mostBytes: plan.mostBytes,
      park: plan.park,
      onSafe: (count, passed) => {
        if (passed) reader.passed?.(passed);
        if (count > 0) countdown?.count(count, () => channel.prefetch(this.prefetch));
        this.checkIdle();
      },
    });
    this.sender = new Sender(this.pending, plan.onForwarded);
  }

  async start(): Promise<void> {
    const { link, channel } = this;
    const { queue, reader } = this.plan;
    const args = link.isLeveret ? withoutConsumerTimeout(reader.arguments()) : reader.arguments();
    const fields = { queue, consumerTag: CONSUMER_TAG, noAck: this.acks === 'no-ack', arguments: args };
    await link.waitFor(channel.prefetch(this.prefetch));
    await link.waitFor(channel.consume(fields, this.onDelivery));
  }

  /** Resolves once the limit is reached, or after `finish`, when the source has had every ack. */
  async sendTo(destination: Destination): Promise<void> {
    await Promise.race([this.idle, this.sender.sendTo(destination)]);
    await this.link.waitFor(this.channel.close());
    this.plan.countdown?.noteClosed();
  }

  /** Cancels the consumer, and lets the messages on their way be confirmed, so that a clean stop repeats nothing. */
  finish(): void {
    this.isFinishing = true;
    this.cancel();
    this.checkIdle();
  }

  /** Gives the deliveries that are acked at the source but not safe yet, as `on-publish` and `no-ack` leave them. */
  stop(): RawMessage[] {
    this.sender.stop();
    return this.pending.stop();
  }

  private readonly onDelivery = (message: Delivery): void => {
    const { limit, reader } = this.plan;
    // Left unacked, it goes back when the channel closes.
    if (this.taken >= limit) return;
    const tag = message.deliveryTag;
    const delivery = reader.restore?.(message) ?? message;
    const item = this.pending.take(tag, delivery, this.acks !== 'on-confirm');
    if (this.acks === 'on-publish') this.channel.ack(tag);
    if (++this.taken === limit) this.cancel();
    try {
      item.outgoing = this.plan.rewrite(delivery);
    } catch (error) {
      this.pending.park(item, `its properties cannot be changed: ${messageOf(error)}`);
      return;
    }
    this.sender.add(item);
  };

  private cancel(): void {
    this.cancelling ??= this.channel.call('basic.cancel', { consumerTag: CONSUMER_TAG }).then(() => {
      this.isCancelled = true;
      this.checkIdle();
    }, this.link.fail);
  }

  private checkIdle(): void {
    const { pending, sender } = this;
    const left = this.isFinishing ? sender.moving + pending.syncing.size : pending.count;
    if (!this.isCancelled || left > 0) return;
    sender.stop();
    this.becameIdle.notify();
  }
}
