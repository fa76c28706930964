// Every queue argument, once. Declares, redeclares, policies, imports, upgrades and STOMP all follow this table.
// To add one, add a row here and in docs/arguments.md, and give its value a field in `parseQueueSettings`.

import type { ArgumentReader } from '../message/argument-reader.js';
import { MAX_DELAY } from '../message/delay.js';
import type { Json } from '../message/field-json.js';
import type { FieldValue } from '../message/field-value.js';
import { MAX_TTL } from '../message/message.js';
import {
  AGE,
  BOOLEAN,
  fromOne,
  fromZero,
  INTEGER,
  listOfCounts,
  NAME,
  NON_EMPTY_NAME,
  oneOf,
  type Parser,
} from './parsers.js';

export const QUEUE_TYPES = ['classic', 'quorum', 'stream'] as const;
export type QueueType = (typeof QUEUE_TYPES)[number];

export const MOST_PARTITIONS = 1024;
export const MOST_RETRY_DELAYS = 255;

/** Which of two values counts: the lower limit, the higher number, or the one from the named source. */
export type Winner = 'lower' | 'higher' | 'argument' | 'policy' | 'operator';

/** How a policy's key behaves. The facts about RabbitMQ are those of 4.3. */
export interface PolicyRule {
  /** Which counts if the queue was declared with the argument too. Without it, the key sets no argument. */
  readonly winner?: Winner | Partial<Record<QueueType, Winner>>;
  /** Which counts if an operator policy and a policy both have the key. Without it, only a policy takes it. */
  readonly operator?: Winner;
  /** Queues of other types pass over a whole policy that has this key. By default, the argument's `types`. */
  readonly suits?: readonly QueueType[];
  /** RabbitMQ does not know the key. */
  readonly isOwn?: true;
  /** A limit past which messages are dropped, so an upgrade or an import must not lower it unasked. */
  readonly dropsMessages?: true;
  /** For values that a policy may have, although the argument may not. They set nothing. */
  ignores?(value: Json): boolean;
}

interface QueueArgument {
  readonly parser: Parser<unknown>;
  /** A queue of another type refuses it. */
  readonly types: readonly QueueType[];
  /** Without this, a redeclare must repeat the value. */
  readonly redeclare?: 'may differ' | 'may be lower';
  /** A redeclare may give this value in place of none, or none in its place. */
  readonly sameAsAbsent?: string;
  /** If a policy can set it, by a key that is its name without `x-`. */
  readonly policy?: PolicyRule;
  /** The release that gave it a meaning, if after 0.1.0. A queue stored before then may have any value in it. */
  readonly addedIn?: string;
  /** A bad value fails a whole definitions file, as in RabbitMQ. Otherwise the queue is imported without it. */
  readonly failsImport?: true;
  /** It describes retries, so a member of a stream's consumer group takes it as a consumer argument. */
  readonly isRetry?: true;
}

const WORK_QUEUES = ['classic', 'quorum'] as const;

const LIMIT: PolicyRule = { winner: 'lower', operator: 'lower', dropsMessages: true };
/** RabbitMQ takes any duration in a policy, though an argument ends at ten years. */
const TIME_LIMIT: PolicyRule = { ...LIMIT, ignores: (value) => typeof value === 'number' && value > MAX_TTL };
const OWN_KEY: PolicyRule = { winner: 'argument', isOwn: true };

// What several rows share.
const STANDARD = { types: WORK_QUEUES, failsImport: true } as const;
const DELIVERY = { types: WORK_QUEUES, addedIn: '0.2.0' } as const;
const STREAM = { types: ['stream'], addedIn: '0.2.0' } as const;

/** If several arguments are wrong, the error names the first in this order. */
const TABLE = {
  'x-expires': { ...STANDARD, parser: fromOne(MAX_TTL), policy: TIME_LIMIT },
  'x-message-ttl': { ...STANDARD, parser: fromZero(MAX_TTL), policy: TIME_LIMIT },
  'x-dead-letter-exchange': { ...STANDARD, parser: NAME, policy: { winner: 'argument' } },
  'x-dead-letter-routing-key': { ...STANDARD, parser: NAME, policy: { winner: 'argument' } },
  'x-max-length': { ...STANDARD, parser: fromZero(), policy: LIMIT },
  'x-max-length-bytes': {
    ...STANDARD,
    types: QUEUE_TYPES,
    parser: fromZero(),
    policy: { ...LIMIT, winner: { classic: 'lower', quorum: 'lower', stream: 'policy' } },
  },
  'x-max-priority': { ...STANDARD, parser: fromZero(255) },
  'x-overflow': {
    ...STANDARD,
    parser: oneOf('drop-head', 'reject-publish', 'reject-publish-dlx'),
    policy: { winner: { classic: 'argument', quorum: 'policy' }, operator: 'operator' },
  },
  // Checked, and then of no effect: every queue moves to disk when memory is short.
  'x-queue-mode': { types: WORK_QUEUES, parser: oneOf('default', 'lazy') },
  'x-single-active-consumer': { ...STANDARD, parser: BOOLEAN },
  'x-queue-type': { ...STANDARD, types: QUEUE_TYPES, parser: oneOf(...QUEUE_TYPES), sameAsAbsent: 'classic' },
  'x-delivery-limit': { types: WORK_QUEUES, parser: INTEGER, policy: { ...LIMIT, suits: ['quorum'] } },
  'x-consumer-timeout': {
    types: QUEUE_TYPES,
    parser: fromZero(),
    redeclare: 'may differ',
    policy: { winner: 'lower', operator: 'lower' },
  },

  'x-dead-letter-strategy': {
    ...DELIVERY,
    parser: oneOf('at-most-once', 'at-least-once'),
    sameAsAbsent: 'at-most-once',
    policy: { winner: 'argument', suits: ['quorum'] },
    failsImport: true,
  },
  'x-deliver-after': { ...DELIVERY, parser: fromZero(MAX_DELAY), policy: OWN_KEY },
  'x-retry-delays': {
    ...DELIVERY,
    parser: listOfCounts(MAX_DELAY, MOST_RETRY_DELAYS),
    policy: OWN_KEY,
    isRetry: true,
  },
  'x-delayed-retry-type': {
    ...DELIVERY,
    parser: oneOf('all', 'failed', 'returned', 'disabled'),
    policy: { winner: 'policy', operator: 'operator', suits: QUEUE_TYPES },
    isRetry: true,
  },
  'x-delayed-retry-min': {
    ...DELIVERY,
    parser: fromZero(MAX_DELAY),
    policy: { winner: 'lower', operator: 'higher', suits: QUEUE_TYPES },
    isRetry: true,
  },
  'x-delayed-retry-max': {
    ...DELIVERY,
    parser: fromZero(MAX_DELAY),
    policy: { winner: 'lower', operator: 'lower', suits: QUEUE_TYPES },
    isRetry: true,
  },
  'x-deduplication-window': { ...DELIVERY, parser: fromOne(MAX_TTL), policy: OWN_KEY },
  'x-group-header': { ...DELIVERY, parser: NON_EMPTY_NAME, policy: OWN_KEY },

  'x-max-age': { ...STREAM, parser: AGE, policy: { ...LIMIT, winner: 'policy' }, failsImport: true },
  'x-stream-max-segment-size-bytes': {
    ...STREAM,
    parser: fromZero(),
    policy: {
      winner: 'policy',
      operator: 'operator',
      // A policy that 0.2.0 stored may have any value here.
      ignores: (value) => !Number.isSafeInteger(value) || (value as number) < 0,
    },
  },
  'x-retention': { ...STREAM, parser: oneOf('limits', 'acked'), sameAsAbsent: 'limits', policy: OWN_KEY },
  'x-compression': {
    ...STREAM,
    parser: oneOf('none', 'deflate', 'brotli'),
    sameAsAbsent: 'none',
    policy: OWN_KEY,
  },
  // A program goes on declaring the count that it knows after an operator has raised it.
  'x-partitions': { ...STREAM, parser: fromOne(MOST_PARTITIONS), redeclare: 'may be lower' },
} satisfies Record<string, QueueArgument>;

export const QUEUE_ARGUMENTS: ReadonlyMap<string, QueueArgument> = new Map(Object.entries(TABLE));

export type ArgumentValues = {
  [Name in keyof typeof TABLE]?: ReturnType<(typeof TABLE)[Name]['parser']['read']>;
};

export function argumentsWhere(test: (argument: QueueArgument) => unknown): string[] {
  return [...QUEUE_ARGUMENTS].filter(([, argument]) => test(argument)).map(([name]) => name);
}

export const RETRY_ARGUMENTS = argumentsWhere(({ isRetry }) => isRetry);

/** Parses those of the named arguments that are given. */
export function readArguments(args: ArgumentReader, names: Iterable<string>): ArgumentValues {
  const values: Record<string, unknown> = {};
  for (const name of names) {
    const value = QUEUE_ARGUMENTS.get(name)?.parser.read(args, name);
    if (value !== undefined) values[name] = value;
  }
  return values;
}

/** A text that is equal for two values of any argument if they mean the same, whatever their integer widths. */
export function meaningOf(name: string, value: FieldValue | undefined): string | undefined {
  const { sameAsAbsent, parser } = QUEUE_ARGUMENTS.get(name) ?? {};
  if (!value || (sameAsAbsent && value.asText() === sameAsAbsent)) return undefined;
  // A list may come as an array, or as a text with commas.
  if (parser?.type === 'list') return value.toString().replace(/[[\]\s]/g, '');
  return (value.asArray() ?? [value]).map((item) => item.identity()).join();
}
