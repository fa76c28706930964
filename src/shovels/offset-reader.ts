import { crc32 } from 'node:zlib';
import type { Logger } from 'pino';
import { parseStart } from '../arguments/stream-start.js';
import type { Clock } from '../base/clock.js';
import type { Json } from '../message/field-json.js';
import { Property } from '../message/properties.js';
import type { Link } from './link.js';
import { type Parcel, propertiesOf } from './parcel.js';
import type { Progress } from './progress.js';
import type { Reader } from './source.js';
import { StreamProbe } from './stream-probe.js';

/** With neither `next` nor `seconds`, reading starts where the definition says. */
export interface Position {
  /** The offset to read next. */
  next?: number;
  /** The time that an age such as `1h` meant at the first connection. */
  seconds?: number;
  /** A message of this stream. One that was deleted and made again has another at that offset, or none. */
  sample?: { offset: number; checksum: number };
}

/** How long a stream has to be silent to count as empty. RabbitMQ's message count lags by seconds, so it is only a hint. */
const SILENCE_MS = { uncounted: 1000, counted: 10_000 };

/** Reads one log, a RabbitMQ stream or one partition of Leveret's, from an offset that the shovel stores. */
export class OffsetReader implements Reader {
  readonly isStream = true;

  constructor(
    private readonly queue: string,
    private readonly given: Record<string, Json>,
    private readonly position: Progress<Position>,
    private readonly logger: Logger,
  ) {}

  arguments(): object {
    const { next, seconds } = this.position.value ?? {};
    if (next !== undefined) return { ...this.given, 'x-stream-offset': long(next) };
    if (seconds === undefined) return this.given;
    return { ...this.given, 'x-stream-offset': { '!': 'timestamp', value: seconds } };
  }

  /** Turns a start that depends on the moment into one that does not, so that nothing is skipped from now on. */
  begin(link: Link, messageCount: number, clock: Clock): Promise<void> {
    return this.probing(link, async (probe) => {
      const arrivals = await probe.read('next', 1);
      const text = this.given['x-stream-offset'] ?? 'next';
      const isAtEnd = text === 'next' || text === 'last';
      if (this.position.value) {
        // It had a group at another broker, so this is another stream.
        if (isAtEnd && this.position.value.next === undefined) this.startOver();
        return;
      }
      if (!isAtEnd) {
        const start = typeof text === 'string' ? parseStart(text, clock) : undefined;
        const isTime = typeof start === 'object' && 'time' in start;
        this.position.value = isTime
          ? { seconds: Math.max(Math.floor(clock.toWall(start.time) / 1000), 0) }
          : {};
        return;
      }
      const { first, last } = await probe.lastChunk(SILENCE_MS[messageCount > 0 ? 'counted' : 'uncounted']);
      const earliest = text === 'last' ? first : arrivals.first;
      if (earliest) this.position.value = positionAt(earliest, 0);
      else this.position.value = last ? positionAt(last, 1) : { next: 0 };
    });
  }

  /** RabbitMQ says nothing of an offset past the end, and skips all below it. */
  async checkPosition(link: Link): Promise<void> {
    const { sample, next = 0 } = this.position.value ?? {};
    if (!sample) return;
    const found = await this.probing(link, async (probe) => {
      const { last } = await probe.lastChunk();
      return last && offsetOf(last) >= sample.offset ? probe.firstFrom(long(sample.offset)) : undefined;
    });
    const offset = found ? offsetOf(found) : sample.offset;
    if (offset > next) {
      const facts = { stream: this.queue, missed: offset - next };
      this.logger.warn(facts, 'retention has overtaken a shovel, which goes on at the oldest message');
    } else if (offset === sample.offset && (!found || checksumOf(found) !== sample.checksum))
      this.startOver();
  }

  passed(delivery: Parcel): void {
    this.position.value = positionAt(delivery, 1);
  }

  private startOver(): void {
    this.logger.warn({ stream: this.queue }, "a shovel's stream was made again, and is read from its start");
    this.position.value = { next: 0 };
  }

  private probing<T>(link: Link, work: (probe: StreamProbe) => Promise<T>): Promise<T> {
    return link.apart((channel) =>
      work(new StreamProbe(channel, this.queue, this.given['x-stream-partition'])),
    );
  }
}

function positionAt(delivery: Parcel, step: 0 | 1): Position {
  const offset = offsetOf(delivery);
  return { next: offset + step, sample: { offset, checksum: checksumOf(delivery) } };
}

function offsetOf(delivery: Parcel): number {
  // A message that came from another stream may still have that one's offset before this one's.
  const offset = propertiesOf(delivery)
    .headers.fields.findLast(({ name }) => name === 'x-stream-offset')
    ?.value.asInteger();
  if (offset === undefined) throw new Error('a message of the stream has no x-stream-offset');
  return offset;
}

/** Without the headers, which an upgrade of the source may give in another form. */
function checksumOf(delivery: Parcel): number {
  const properties = propertiesOf(delivery);
  const identity = `${properties.text(Property.messageId)} ${properties.number(Property.timestamp)}`;
  return crc32(delivery.body, crc32(identity));
}

/** In amqplib's notation. */
function long(value: number): Json {
  return { '!': 'long', value };
}
