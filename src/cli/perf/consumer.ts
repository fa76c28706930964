import type { Chunk } from '../../base/chunk.js';
import type { Channel } from '../../client/channel.js';
import { type Connection, FIRST_CHANNEL, type FrameTap } from '../../client/connection.js';
import { FrameType } from '../../protocols/amqp/codec/frame.js';
import {
  BASIC_DELIVER,
  readBodySize,
  readDeliveryTag,
  readMethodId,
} from '../../protocols/amqp/codec/hot-methods.js';
import { openChannel } from './client.js';
import { type Latency, readStamp, STAMP_SIZE, stampOf } from './latency.js';
import type { Shape } from './shapes.js';

interface Subscription {
  readonly queue: string;
  readonly channel: number;
  delivered: number;
  /** Of the message that is arriving. */
  deliveryTag: number;
  stamp: number;
  bytesLeft: number;
}

/** A consuming connection, with a channel for each queue. It counts, checks, times and acks deliveries. */
export class Consumer implements FrameTap {
  delivered = 0;

  private readonly connection: Connection;
  private readonly subscriptions: Subscription[];
  private readonly size: number;
  private readonly acks: boolean;
  /** The time of the current read from the socket, taken when it is first needed. */
  private readAt: number | undefined;
  /** With an ack delay: the channel and the tag of each delivery in the current read. */
  private readonly toAck: [channel: number, tag: number][] = [];

  constructor(
    private readonly firstChannel: Channel,
    queues: string[],
    private readonly shape: Shape,
    private readonly latency: Latency | undefined,
    private readonly onProgress: () => void,
  ) {
    this.subscriptions = queues.map((queue, index) => {
      return { queue, channel: FIRST_CHANNEL + index, delivered: 0, deliveryTag: 0, stamp: 0, bytesLeft: 0 };
    });
    this.size = shape.size;
    this.acks = shape.ack;
    this.connection = firstChannel.connection;
    this.connection.tap = this;
  }

  /** Published messages that have arrived from every queue that they went to. */
  get completed(): number {
    if (this.shape.routing !== 'fanout') return this.delivered;
    return this.subscriptions.reduce((least, { delivered }) => Math.min(least, delivered), this.delivered);
  }

  async subscribe(): Promise<void> {
    const { connection, shape } = this;
    for (const [index, { queue }] of this.subscriptions.entries()) {
      const channel = index === 0 ? this.firstChannel : await openChannel(connection);
      await channel.prefetch(shape.prefetch);
      await channel.call('basic.consume', { queue, consumerTag: 'perf', noAck: !shape.ack });
    }
  }

  takeFrame(type: number, channel: number, chunk: Chunk, start: number, end: number): boolean {
    if (channel < FIRST_CHANNEL) return false;
    const subscription = this.subscriptions[channel - FIRST_CHANNEL];
    if (!subscription) return false;
    if (type === FrameType.body) this.onBody(subscription, chunk, start, end);
    else if (type === FrameType.header) this.onHeader(subscription, readBodySize(chunk, start, end));
    else if (readMethodId(chunk, start, end) !== BASIC_DELIVER) return false;
    else subscription.deliveryTag = readDeliveryTag(chunk, start);
    return true;
  }

  afterRead(): void {
    this.readAt = undefined;
    if (this.toAck.length > 0) this.ackLater(this.toAck.splice(0));
    this.onProgress();
  }

  private ackLater(deliveries: [channel: number, tag: number][]): void {
    setTimeout(() => {
      for (const [channel, tag] of deliveries) this.connection.writer.ack(channel, tag, false);
      this.connection.flush();
    }, this.shape.ackDelay).unref();
  }

  private onHeader(subscription: Subscription, size: number): void {
    if (size !== this.size) throw new Error(`a body of ${size} bytes was delivered, not ${this.size}`);
    subscription.bytesLeft = size;
    if (size === 0) this.onMessage(subscription);
  }

  private onBody(subscription: Subscription, chunk: Chunk, start: number, end: number): void {
    if (subscription.bytesLeft === this.size && end - start >= STAMP_SIZE) {
      subscription.stamp = readStamp(chunk, start);
    }
    subscription.bytesLeft -= end - start;
    if (subscription.bytesLeft === 0) this.onMessage(subscription);
    else if (subscription.bytesLeft < 0) throw new Error('a body was longer than its header said');
  }

  private onMessage(subscription: Subscription): void {
    subscription.delivered++;
    this.delivered++;
    if (this.acks) this.ack(subscription);
    if (!this.latency) return;
    this.readAt ??= stampOf(performance.now());
    this.latency.record(subscription.stamp, this.readAt);
  }

  private ack({ channel, deliveryTag }: Subscription): void {
    if (this.shape.ackDelay > 0) this.toAck.push([channel, deliveryTag]);
    else this.connection.writer.ack(channel, deliveryTag, false);
  }
}
