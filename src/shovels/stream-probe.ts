import type { Channel } from 'amqplib';
import { Condition } from '../base/condition.js';
import type { Json } from '../message/field-json.js';
import { LARGEST_PREFETCH } from './link.js';
import { type Parcel, parcelOf } from './parcel.js';

interface Seen {
  first?: Parcel;
  last?: Parcel;
}

/** Looks into a stream with consumers that never ack, since AMQP has no other way to learn its offsets. */
export class StreamProbe {
  private readonly changed = new Condition();
  private isOver = false;

  constructor(
    private readonly channel: Channel,
    private readonly queue: string,
    private readonly partition: Json | undefined,
  ) {
    channel.once('close', () => this.end());
  }

  /** What it gives is filled in as deliveries come. */
  async read(offset: Json, prefetch: number): Promise<Seen & { tag: string }> {
    const seen = { tag: crypto.randomUUID() } as Seen & { tag: string };
    await this.channel.prefetch(prefetch);
    await this.channel.consume(
      this.queue,
      (message) => {
        if (!message) return this.end();
        seen.last = parcelOf(message);
        seen.first ??= seen.last;
        this.changed.notify();
      },
      {
        consumerTag: seen.tag,
        arguments: { 'x-stream-offset': offset, 'x-stream-partition': this.partition },
      },
    );
    return seen;
  }

  /** Waits for a message, by default without end. A chunk is sent in one go, so all of it comes before the answer to the cancel. */
  async lastChunk(waitMs?: number): Promise<Seen> {
    const seen = await this.read('last', LARGEST_PREFETCH);
    await this.awaitFirst(seen, waitMs);
    await this.channel.cancel(seen.tag);
    return seen;
  }

  async firstFrom(offset: Json): Promise<Parcel | undefined> {
    const seen = await this.read(offset, 1);
    await this.awaitFirst(seen);
    return seen.first;
  }

  private async awaitFirst(seen: Seen, waitMs?: number): Promise<void> {
    const hasEnded = () => this.isOver || seen.first !== undefined;
    if (waitMs !== undefined) await this.changed.until(hasEnded, waitMs);
    else while (!hasEnded()) await this.changed.next();
    if (this.isOver) throw new Error(`the consumer was cancelled; queue '${this.queue}' may be deleted`);
  }

  private end(): void {
    this.isOver = true;
    this.changed.notify();
  }
}
