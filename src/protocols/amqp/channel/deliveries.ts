import { rotate } from '../../../base/rotate.js';
import type { Queue } from '../../../queues/queue.js';
import type { Traffic } from '../../../queues/traffic.js';
import type { Track } from '../../../storage/tracks/track.js';
import type { ChannelConsumer } from './channel-consumer.js';
import { Delivery, Unsettled } from './unsettled.js';

export type Outcome = 'ack' | 'requeue' | 'reject';

/** The consuming side of a channel: its consumers, prefetch limits, delivery tags and settling. */
export class Deliveries {
  readonly consumers = new Map<string, ChannelConsumer>();
  readonly unsettled = new Unsettled();
  /** The direct reply-to consumer. */
  replyConsumer: ChannelConsumer | undefined;
  /** The limit that new consumers start with. Zero is no limit. */
  consumerPrefetch = 0;
  sharedPrefetch = 0;

  private unsettledByConsumers = 0;
  private lastTag = 0;

  constructor(private readonly traffic: Traffic) {}

  get hasSharedRoom(): boolean {
    return this.sharedPrefetch === 0 || this.unsettledByConsumers < this.sharedPrefetch;
  }

  setSharedPrefetch(count: number): void {
    this.sharedPrefetch = count;
    this.resumeAll();
  }

  nextTag(): number {
    return ++this.lastTag;
  }

  /** Records a delivery that has to be settled, and returns its tag. */
  add(queue: Queue, track: Track, position: number, consumer: ChannelConsumer | undefined): number {
    const tag = this.nextTag();
    this.unsettled.add(new Delivery(tag, queue, track, position, consumer));
    if (consumer) {
      consumer.unsettledCount++;
      this.unsettledByConsumers++;
    }
    return tag;
  }

  /** @param delivery already taken from `unsettled` */
  settle({ queue, track, position, consumer }: Delivery, outcome: Outcome): void {
    if (outcome === 'ack') {
      this.traffic.acknowledged++;
      queue.acknowledge(track, position);
    } else if (outcome === 'requeue') queue.requeue(track, position);
    else queue.discard(track, position, 'rejected');
    if (!consumer) return;
    consumer.unsettledCount--;
    if (this.unsettledByConsumers-- === this.sharedPrefetch) this.resumeAll();
    else consumer.resume();
  }

  requeueAll(): void {
    for (const delivery of this.unsettled.takeUpTo(0)) this.settle(delivery, 'requeue');
  }

  resumeAll(): void {
    rotate(this.consumers);
    for (const consumer of this.consumers.values()) consumer.resume();
  }

  forget(consumer: ChannelConsumer): void {
    this.consumers.delete(consumer.tag);
    if (this.replyConsumer === consumer) this.replyConsumer = undefined;
  }
}
