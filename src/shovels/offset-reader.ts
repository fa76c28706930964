import { crc32 } from 'node:zlib';
import type { Logger } from 'pino';
import { parseStart } from '../arguments/stream-start.js';
import type { Clock } from '../base/clock.js';
import { propertiesOf, type RawMessage } from '../client/message.js';
import { tableFromJson } from '../message/field-json.js';
import type { FieldTable } from '../message/field-table.js';
import { FieldValue } from '../message/field-value.js';
import { Property } from '../message/properties.js';
import type { Link } from './link.js';
import type { Position, Reader, StreamSource } from './source.js';
import { StreamProbe } from './stream-probe.js';

/** How long a stream has to be silent to count as empty. RabbitMQ's message count lags by seconds, so it is only a hint. */
const SILENCE_MS = { uncounted: 1000, counted: 10_000 };

/** Reads one log, a RabbitMQ stream or one partition of Leveret's, from an offset that the shovel stores. */
export class OffsetReader implements Reader {
  readonly isStream = true;

  constructor(
    private readonly stream: StreamSource,
    private readonly logger: Logger,
  ) {}

  arguments(): FieldTable {
    const args = tableFromJson(this.stream.given);
    const { next, seconds } = this.stream.position.value ?? {};
    if (next !== undefined) return args.with('x-stream-offset', FieldValue.long(next));
    return seconds === undefined ? args : args.with('x-stream-offset', FieldValue.timestamp(seconds));
  }

  /** Turns `next`, `last` or an age into a fixed offset or time, so that nothing is skipped from now on. */
  begin(link: Link, messageCount: number, clock: Clock): Promise<void> {
    const { given, position } = this.stream;
    return StreamProbe.use(link, this.stream, async (probe) => {
      const arrivals = await probe.read('next');
      const text = given['x-stream-offset'] ?? 'next';
      const isAtEnd = text === 'next' || text === 'last';
      if (position.value) {
        // With no stored offset, the shovel had a group at another broker, so this is another stream.
        if (isAtEnd && position.value.next === undefined) this.startOver();
        return;
      }
      if (!isAtEnd) {
        const start = typeof text === 'string' ? parseStart(text, clock) : undefined;
        const isTime = typeof start === 'object' && 'time' in start;
        position.value = isTime ? { seconds: Math.max(Math.floor(clock.toWall(start.time) / 1000), 0) } : {};
        return;
      }
      const { first, last } = await probe.lastChunk(SILENCE_MS[messageCount > 0 ? 'counted' : 'uncounted']);
      const earliest = text === 'last' ? first : arrivals.first;
      if (earliest) position.value = positionAt(earliest, 0);
      else position.value = last ? positionAt(last, 1) : { next: 0 };
    });
  }

  /** Notices a stream that was made again. RabbitMQ accepts an offset past the end, and skips every message below it. */
  async checkPosition(link: Link): Promise<void> {
    const { sample, next = 0 } = this.stream.position.value ?? {};
    if (!sample) return;
    const found = await StreamProbe.use(link, this.stream, async (probe) => {
      const { last } = await probe.lastChunk();
      return last && offsetOf(last) >= sample.offset ? probe.firstFrom(sample.offset) : undefined;
    });
    const offset = found ? offsetOf(found) : sample.offset;
    if (offset > next) {
      const facts = { stream: this.stream.queue, missed: offset - next };
      this.logger.warn(facts, 'retention has overtaken a shovel, which goes on at the oldest message');
    } else if (offset === sample.offset && (!found || checksumOf(found) !== sample.checksum))
      this.startOver();
  }

  passed(delivery: RawMessage): void {
    this.stream.position.value = positionAt(delivery, 1);
  }

  private startOver(): void {
    this.logger.warn(
      { stream: this.stream.queue },
      "a shovel's stream was made again, and is read from its start",
    );
    this.stream.position.value = { next: 0 };
  }
}

function positionAt(delivery: RawMessage, step: 0 | 1): Position {
  const offset = offsetOf(delivery);
  return { next: offset + step, sample: { offset, checksum: checksumOf(delivery) } };
}

function offsetOf(delivery: RawMessage): number {
  // A message that came from another stream may still have that one's offset before this one's.
  const offset = propertiesOf(delivery)
    .headers.fields.findLast(({ name }) => name === 'x-stream-offset')
    ?.value.asInteger();
  if (offset === undefined) throw new Error('a message of the stream has no x-stream-offset');
  return offset;
}

/** Without the headers, which an upgrade of the source may give in another form. */
function checksumOf(delivery: RawMessage): number {
  const properties = propertiesOf(delivery);
  const identity = `${properties.text(Property.messageId)} ${properties.number(Property.timestamp)}`;
  return crc32(delivery.body, crc32(identity));
}
