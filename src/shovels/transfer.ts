import type { Channel, ConsumeMessage, Message } from 'amqplib';
import { messageOf } from '../base/errors.js';
import type { ShovelSettings } from '../definitions/shovel-shape.js';
import type { Attempt } from './attempt.js';
import type { Destination } from './destination.js';
import { LARGEST_PREFETCH, type Link } from './link.js';
import { type Parcel, parcelOf } from './parcel.js';
import { Relay } from './relay.js';
import { Sender } from './sender.js';
import { NO_TIMEOUT, type Supply } from './source.js';

const CONSUMER_TAG = 'shovel';

export interface TransferPlan extends Supply {
  readonly ackMode: ShovelSettings['ackMode'];
  /** 0 for no limit. */
  readonly prefetch: number;
  readonly mostBytes: number;
  readdress(delivery: Parcel): Parcel;
  park(delivery: Parcel, reason: string): Promise<void>;
  onForwarded(): void;
}

/** One consumer at the source, and its messages until they are safe. It outlasts connections to the destination. */
export class Transfer {
  readonly relay: Relay;
  readonly sender: Sender;
  private taken = 0;
  private isFinishing = false;
  private cancelling: Promise<void> | undefined;
  private isCancelled = false;
  private onIdle = (): void => {};
  private readonly idle = new Promise<void>((resolve) => {
    this.onIdle = resolve;
  });
  private readonly acks: ShovelSettings['ackMode'];
  private readonly prefetch: number;

  constructor(
    private readonly attempt: Attempt,
    private readonly link: Link,
    private readonly channel: Channel,
    private readonly plan: TransferPlan,
  ) {
    const { ackMode, prefetch, limit, reader, countdown } = plan;
    // With no acks, what is delivered past the limit would be lost. A stream demands acks and a prefetch.
    const isBounded = Number.isFinite(limit) || reader.isStream;
    this.acks = ackMode === 'no-ack' && isBounded ? 'on-publish' : ackMode;
    this.prefetch = isBounded ? Math.min(prefetch || LARGEST_PREFETCH, limit) : prefetch;
    this.relay = new Relay(
      {
        ack: (tag, isUpTo) => this.ack(tag, isUpTo),
        holdSource: (isHeld) => link.client.hold(isHeld),
        park: plan.park,
        onSafe: (count, passed) => {
          if (passed) reader.passed?.(passed);
          if (count > 0) countdown?.count(count, async () => channel.prefetch(this.prefetch));
          this.checkIdle();
        },
        onFailure: link.fail,
      },
      plan.mostBytes,
    );
    this.sender = new Sender(this.relay, plan.onForwarded);
  }

  async start(): Promise<void> {
    const { attempt, link, channel } = this;
    const { queue, reader } = this.plan;
    const options = {
      consumerTag: CONSUMER_TAG,
      noAck: this.acks === 'no-ack',
      arguments: { ...(link.isLeveret && NO_TIMEOUT), ...reader.arguments() },
    };
    await attempt.at(link, channel.prefetch(this.prefetch));
    await attempt.at(link, channel.consume(queue, link.blaming(this.onDelivery), options));
  }

  /** Resolves once the limit is reached, or after `finish`, when the source has had every ack. */
  async sendTo(destination: Destination): Promise<void> {
    await Promise.race([this.idle, this.sender.sendTo(destination)]);
    await this.attempt.at(this.link, this.channel.close());
    this.plan.countdown?.noteClosed();
  }

  /** Takes no more, and sees through what is on its way, so that a clean stop repeats nothing. */
  finish(): void {
    this.isFinishing = true;
    this.cancel();
    this.checkIdle();
  }

  /** Gives the deliveries that only this transfer has, as in the ack modes where the source lets go first. */
  stop(): Parcel[] {
    this.sender.stop();
    return this.relay.stop();
  }

  private readonly onDelivery = (message: ConsumeMessage | null): void => {
    const { queue, limit, reader } = this.plan;
    if (!message) throw new Error(`the consumer was cancelled; queue '${queue}' may be deleted`);
    // Left unacked, it goes back when the channel closes.
    if (this.taken >= limit) return;
    const tag = message.fields.deliveryTag;
    const delivery = reader.restore ? reader.restore(parcelOf(message)) : parcelOf(message);
    const item = this.relay.take(tag, delivery, this.acks !== 'on-confirm');
    if (this.acks === 'on-publish') this.ack(tag, false);
    if (++this.taken === limit) this.cancel();
    try {
      item.parcel = this.plan.readdress(delivery);
    } catch (error) {
      this.relay.park(item, `its properties cannot be changed: ${messageOf(error)}`);
      return;
    }
    this.sender.add(item);
  };

  private cancel(): void {
    this.cancelling ??= this.channel.cancel(CONSUMER_TAG).then(() => {
      this.isCancelled = true;
      this.checkIdle();
    }, this.link.fail);
  }

  private checkIdle(): void {
    const { relay, sender } = this;
    const left = this.isFinishing ? sender.moving + relay.syncing.size : relay.pending;
    if (!this.isCancelled || left > 0) return;
    sender.stop();
    this.onIdle();
  }

  private ack(deliveryTag: number, isUpTo: boolean): void {
    this.channel.ack({ fields: { deliveryTag } } as Message, isUpTo);
  }
}
