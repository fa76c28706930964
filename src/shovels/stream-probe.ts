import { Condition } from '../base/condition.js';
import type { Channel } from '../client/channel.js';
import type { RawMessage } from '../client/message.js';
import { tableFromJson } from '../message/field-json.js';
import type { FieldTable } from '../message/field-table.js';
import { LARGEST_PREFETCH, type Link } from './link.js';
import type { StreamSource } from './source.js';

/** What one consumer has been sent so far. */
interface Seen {
  readonly consumerTag: string;
  first?: RawMessage;
  last?: RawMessage;
}

/** Looks into a stream with consumers that never ack, since AMQP has no other way to learn its offsets. */
export class StreamProbe {
  private constructor(
    private readonly channel: Channel,
    private readonly stream: StreamSource,
    private readonly changed: Condition,
  ) {}

  static use<T>(link: Link, stream: StreamSource, work: (probe: StreamProbe) => Promise<T>): Promise<T> {
    const changed = new Condition();
    return link.withChannel((channel) => work(new StreamProbe(channel, stream, changed)), {
      onClose: () => changed.notify(),
    });
  }

  /** Starts a consumer. The result is filled in as its deliveries come. */
  async consume(args: FieldTable, prefetch = 1): Promise<Seen> {
    const consumerTag = crypto.randomUUID();
    const seen: Seen = { consumerTag };
    await this.channel.prefetch(prefetch);
    await this.channel.consume({ queue: this.stream.queue, consumerTag, arguments: args }, (message) => {
      seen.first ??= message;
      seen.last = message;
      this.changed.notify();
    });
    return seen;
  }

  read(offset: number | 'next' | 'last', prefetch?: number): Promise<Seen> {
    const partition = this.stream.given['x-stream-partition'];
    const args = {
      'x-stream-offset': offset,
      ...(partition !== undefined && { 'x-stream-partition': partition }),
    };
    return this.consume(tableFromJson(args), prefetch);
  }

  /** Waits for a message, by default without end. A chunk is sent in one go, so all of it comes before the answer to the cancel. */
  async lastChunk(waitMs?: number): Promise<Seen> {
    const seen = await this.awaitFirst(await this.read('last', LARGEST_PREFETCH), waitMs);
    await this.channel.call('basic.cancel', { consumerTag: seen.consumerTag });
    return seen;
  }

  async firstFrom(offset: number): Promise<RawMessage | undefined> {
    return (await this.awaitFirst(await this.read(offset))).first;
  }

  private async awaitFirst(seen: Seen, waitMs?: number): Promise<Seen> {
    const hasEnded = () => !this.channel.isOpen || seen.first !== undefined;
    if (waitMs !== undefined) await this.changed.until(hasEnded, waitMs);
    else while (!hasEnded()) await this.changed.next();
    if (this.channel.endedBy) throw this.channel.endedBy;
    return seen;
  }
}
