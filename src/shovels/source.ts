import type { User } from '../broker/access/users.js';
import type { RawMessage } from '../client/message.js';
import type { ShovelUri } from '../definitions/shovel-uri.js';
import type { Json } from '../message/field-json.js';
import { FieldTable } from '../message/field-table.js';
import { FieldValue } from '../message/field-value.js';
import type { Countdown } from './countdown.js';
import type { Link } from './link.js';
import type { Progress } from './progress.js';

/** A queue that a `Worker` takes messages from. */
export interface Source {
  readonly uris: readonly ShovelUri[];
  /** For a local end, in place of the shovel's user. */
  readonly user?: User;
  /** Finds or declares the queue. Call at each connection. */
  prepare(link: Link): Promise<Subscription>;
  /** Call once the subscription's limit is reached. */
  finish?(link: Link): Promise<void>;
}

/** What one connection to the source is to consume. */
export interface Subscription {
  readonly queue: string;
  /** How many messages. It may be infinite. */
  readonly limit: number;
  readonly countdown?: Countdown;
  readonly reader: Reader;
}

/** How one kind of queue is consumed. */
export interface Reader {
  readonly isStream: boolean;
  /** Of `basic.consume`. */
  arguments(): FieldTable;
  /** Call before consuming. It may wait for as long as the queue is empty. */
  checkPosition?(link: Link): Promise<void>;
  /** Undoes what parking changed in a message. */
  restore?(delivery: RawMessage): RawMessage;
  /** This delivery and all before it are forwarded or parked. */
  passed?(delivery: RawMessage): void;
}

/** With neither `next` nor `seconds`, reading starts where the definition says, or where the consumer group is. */
export interface Position {
  /** The offset to read next. */
  next?: number;
  /** The time that an age such as `1h` meant at the first connection. */
  seconds?: number;
  /** Identifies the stream: one that was deleted and made again has another message at that offset, or none. */
  sample?: { offset: number; checksum: number };
}

export interface StreamSource {
  readonly queue: string;
  /** The definition's `src-consumer-args`. */
  readonly given: Record<string, Json>;
  readonly position: Progress<Position>;
}

export function queueReader(args = FieldTable.EMPTY): Reader {
  return { isStream: false, arguments: () => args };
}

/** Sets it to 24 days. A timeout would requeue all that waits for the destination, and repeat what is on its way. */
export function withoutConsumerTimeout(args: FieldTable): FieldTable {
  return args.get('x-consumer-timeout')
    ? args
    : args.with('x-consumer-timeout', FieldValue.long(2 ** 31 - 1));
}
