import { ArgumentReader } from '../message/argument-reader.js';
import { MAX_DELAY } from '../message/delay.js';
import type { FieldTable } from '../message/field-table.js';
import { MAX_TTL } from '../message/message.js';
import { RETRY_ARGUMENTS, type RetryPlan, readRetryPlan } from './retry-plan.js';
import { readStreamSettings, STREAM_ARGUMENTS, type StreamSettings } from './stream-settings.js';

export const UNLIMITED = Number.POSITIVE_INFINITY;

const OVERFLOW_MODES = ['drop-head', 'reject-publish', 'reject-publish-dlx'] as const;
export const QUEUE_TYPES = ['classic', 'quorum', 'stream'] as const;
export type QueueType = (typeof QUEUE_TYPES)[number];

/** RabbitMQ 4's quorum queues sort by priority with no argument. */
const QUORUM_PRIORITIES = { maxPriority: 31, defaultPriority: 4 };

/** What a queue's arguments mean. */
export interface QueueSettings {
  readonly type: QueueType;
  readonly messageTtl: number;
  readonly expires: number;
  readonly maxLength: number;
  readonly maxBytes: number;
  readonly overflow: (typeof OVERFLOW_MODES)[number];
  readonly maxPriority: number;
  /** Of a message that has none. */
  readonly defaultPriority: number;
  readonly deliveryLimit: number;
  readonly consumerTimeout: number;
  readonly deadLetterExchange: string | undefined;
  readonly deadLetterRoutingKey: string | undefined;
  /** `x-dead-letter-strategy` is `at-least-once`. */
  readonly holdsDeadLetters: boolean;
  readonly isSingleActiveConsumer: boolean;
  /** In a durable queue, whatever the message's delivery mode. */
  readonly isAlwaysPersistent: boolean;
  /** Zero for none. */
  readonly deliverAfter: number;
  /** For the hidden queue of a delayed exchange. */
  readonly obeysExchangeDelay: boolean;
  readonly retryPlan: RetryPlan | undefined;
  /** Zero for none. */
  readonly deduplicationWindow: number;
  readonly groupHeader: string | undefined;
  readonly stream: StreamSettings | undefined;
}

/** The arguments that have a meaning since format 2. A queue from before may have any value in them. */
export const DELIVERY_ARGUMENTS = [
  'x-dead-letter-strategy',
  'x-deliver-after',
  ...RETRY_ARGUMENTS,
  'x-deduplication-window',
  'x-group-header',
] as const;

/** The arguments that a redeclare has to repeat. */
export const KNOWN_QUEUE_ARGUMENTS = [
  'x-expires',
  'x-message-ttl',
  'x-dead-letter-exchange',
  'x-dead-letter-routing-key',
  'x-max-length',
  'x-max-length-bytes',
  'x-max-priority',
  'x-overflow',
  'x-queue-mode',
  'x-single-active-consumer',
  'x-queue-type',
  'x-delivery-limit',
  ...DELIVERY_ARGUMENTS,
] as const;

const ALSO_FOR_STREAMS = ['x-queue-type', 'x-max-length-bytes'];
const NOT_FOR_STREAMS = KNOWN_QUEUE_ARGUMENTS.filter((name) => !ALSO_FOR_STREAMS.includes(name));

export function typeOfQueue(table: FieldTable, subject = ''): QueueType {
  return new ArgumentReader(table, subject).choice('x-queue-type', QUEUE_TYPES) ?? 'classic';
}

/** Queues and consumers both take it. Zero is no timeout. */
export function readConsumerTimeout(args: ArgumentReader): number | undefined {
  const timeout = args.count('x-consumer-timeout');
  return timeout === 0 ? UNLIMITED : timeout;
}

/** @param subject the queue, as an error names it */
export function parseQueueSettings(table: FieldTable, subject: string): QueueSettings {
  const args = new ArgumentReader(table, subject);
  const type = typeOfQueue(table, subject);
  const misplaced = (type === 'stream' ? NOT_FOR_STREAMS : STREAM_ARGUMENTS).find((name) => table.get(name));
  if (misplaced)
    args.refuse(misplaced, type === 'stream' ? 'a stream does not take it' : 'only streams take it');
  // Checked, and then of no effect: every queue moves to disk when memory is short.
  args.choice('x-queue-mode', ['default', 'lazy']);

  const deadLetterExchange = args.name('x-dead-letter-exchange');
  const deadLetterRoutingKey = args.name('x-dead-letter-routing-key');
  if (deadLetterRoutingKey !== undefined && deadLetterExchange === undefined) {
    args.refuse('x-dead-letter-routing-key', 'routing_key_but_no_dlx_defined');
  }
  // RabbitMQ 4 takes a negative limit for none.
  const deliveryLimit = args.integer('x-delivery-limit') ?? -1;
  const deduplicationWindow = args.positive('x-deduplication-window', MAX_TTL) ?? 0;
  const groupHeader = args.name('x-group-header');
  if (groupHeader === '') args.refuse('x-group-header', 'it is empty');
  const maxPriority = args.count('x-max-priority', 255);
  const priorities =
    type === 'quorum' && maxPriority === undefined
      ? QUORUM_PRIORITIES
      : { maxPriority: maxPriority ?? 0, defaultPriority: 0 };

  return {
    type,
    messageTtl: args.count('x-message-ttl', MAX_TTL) ?? UNLIMITED,
    expires: args.positive('x-expires', MAX_TTL) ?? UNLIMITED,
    maxLength: args.count('x-max-length') ?? UNLIMITED,
    maxBytes: args.count('x-max-length-bytes') ?? UNLIMITED,
    overflow: args.choice('x-overflow', OVERFLOW_MODES) ?? 'drop-head',
    maxPriority: priorities.maxPriority,
    defaultPriority: priorities.defaultPriority,
    deliveryLimit: deliveryLimit < 0 ? UNLIMITED : deliveryLimit,
    consumerTimeout: readConsumerTimeout(args) ?? UNLIMITED,
    deadLetterExchange,
    deadLetterRoutingKey,
    holdsDeadLetters:
      args.choice('x-dead-letter-strategy', ['at-most-once', 'at-least-once']) === 'at-least-once',
    isSingleActiveConsumer: args.flag('x-single-active-consumer') ?? false,
    // An id that outlived its message would make a crash lose the message and refuse its repeat.
    isAlwaysPersistent: type !== 'classic' || deduplicationWindow > 0,
    deliverAfter: args.count('x-deliver-after', MAX_DELAY) ?? 0,
    obeysExchangeDelay: false,
    retryPlan: readRetryPlan(args),
    deduplicationWindow,
    groupHeader,
    stream: type === 'stream' ? readStreamSettings(args) : undefined,
  };
}
