import { ByteWriter } from '../../../base/byte-writer.js';
import { Chunk } from '../../../base/chunk.js';
import type { ClientConsumer } from '../../../broker/client.js';
import type { Content } from '../../../message/content.js';
import type { FieldTable } from '../../../message/field-table.js';
import type { Consumer } from '../../../queues/consumer.js';
import type { Subscription } from '../../../queues/consumer-set.js';
import type { Queue } from '../../../queues/queue.js';
import type { Track } from '../../../storage/tracks/track.js';
import type { Channel } from './channel.js';

export interface ConsumerOptions {
  tag: string;
  noAck: boolean;
  isExclusive: boolean;
  priority: number;
  arguments: FieldTable;
}

/** One basic.consume. */
export class ChannelConsumer implements Consumer, ClientConsumer {
  readonly tag: string;
  readonly noAck: boolean;
  readonly isExclusive: boolean;
  readonly priority: number;
  readonly arguments: FieldTable;
  /** Zero for no limit. */
  prefetch: number;
  unsettledCount = 0;

  private readonly encodedTag: Chunk;
  private readonly subscription: Subscription;

  constructor(
    private readonly channel: Channel,
    readonly queue: Queue,
    options: ConsumerOptions,
  ) {
    this.tag = options.tag;
    this.noAck = options.noAck;
    this.isExclusive = options.isExclusive;
    this.priority = options.priority;
    this.arguments = options.arguments;
    this.prefetch = channel.deliveries.consumerPrefetch;
    this.encodedTag = new Chunk(new ByteWriter(options.tag.length + 1).shortText(options.tag).finish());
    this.subscription = channel.session.subscribe(queue, this);
  }

  get isActive(): boolean {
    return this.queue.consumers.isActive(this.subscription);
  }

  hasRoom(): boolean {
    const { channel } = this;
    if (channel.transport.isCongested) return false;
    if (this.noAck) return true;
    return (this.prefetch === 0 || this.unsettledCount < this.prefetch) && channel.deliveries.hasSharedRoom;
  }

  deliver(content: Content, isRedelivered: boolean, track: Track, position: number): void {
    const { deliveries, transport, number } = this.channel;
    const tag = this.noAck ? deliveries.nextTag() : deliveries.add(this.queue, track, position, this);
    this.channel.hasWorked = true;
    this.channel.traffic.countDelivery(false, this.noAck, isRedelivered);
    transport.output().deliver(number, this.encodedTag, tag, isRedelivered, content);
    transport.flushIfFull();
  }

  queueDeleted(): void {
    const { channel } = this;
    channel.deliveries.forget(this);
    if (channel.connection.facts.traits.wantsCancelNotice)
      channel.send('basic.cancel', { consumerTag: this.tag, noWait: true });
  }

  resume(): void {
    this.queue.resume(this.subscription);
  }

  cancel(): void {
    this.channel.deliveries.forget(this);
    this.queue.unsubscribe(this.subscription);
  }
}
