import { ArgumentReader } from '../message/argument-reader.js';
import type { FieldTable } from '../message/field-table.js';
import {
  type ArgumentValues,
  QUEUE_ARGUMENTS,
  QUEUE_TYPES,
  type QueueType,
  readArguments,
} from './queue-arguments.js';
import { retryPlanOf } from './retry-plan.js';

export const UNLIMITED = Number.POSITIVE_INFINITY;

/** RabbitMQ 4's quorum queues sort by priority with no argument. */
const QUORUM_PRIORITIES = { most: 31, default: 4 };

/** What a queue's arguments mean, with the defaults filled in. */
export type QueueSettings = Readonly<ReturnType<typeof parseQueueSettings>>;
export type StreamSettings = Readonly<ReturnType<typeof streamSettingsOf>>;

export function typeOfQueue(table: FieldTable, subject = ''): QueueType {
  return new ArgumentReader(table, subject).choice('x-queue-type', QUEUE_TYPES) ?? 'classic';
}

/** A consumer takes this queue argument too. Zero is no timeout. */
export function readConsumerTimeout(args: ArgumentReader): number | undefined {
  const timeout = readArguments(args, ['x-consumer-timeout'])['x-consumer-timeout'];
  return timeout === 0 ? UNLIMITED : timeout;
}

/** @param subject the queue, as an error names it */
export function parseQueueSettings(table: FieldTable, subject: string) {
  const args = new ArgumentReader(table, subject);
  const type = typeOfQueue(table, subject);
  for (const [name, { types }] of QUEUE_ARGUMENTS) {
    if (table.get(name) && !types.includes(type))
      args.refuse(name, type === 'stream' ? 'a stream does not take it' : 'only streams take it');
  }
  const given = readArguments(args, QUEUE_ARGUMENTS.keys());
  if ('x-dead-letter-routing-key' in given && !('x-dead-letter-exchange' in given))
    args.refuse('x-dead-letter-routing-key', 'routing_key_but_no_dlx_defined');
  // RabbitMQ 4 takes a negative limit for none.
  const deliveryLimit = given['x-delivery-limit'] ?? -1;
  const priorities = type === 'quorum' && !('x-max-priority' in given) ? QUORUM_PRIORITIES : undefined;

  return {
    type,
    messageTtl: given['x-message-ttl'] ?? UNLIMITED,
    expires: given['x-expires'] ?? UNLIMITED,
    maxLength: given['x-max-length'] ?? UNLIMITED,
    maxBytes: given['x-max-length-bytes'] ?? UNLIMITED,
    overflow: given['x-overflow'] ?? 'drop-head',
    maxPriority: given['x-max-priority'] ?? priorities?.most ?? 0,
    /** The priority of a message that states none. */
    defaultPriority: priorities?.default ?? 0,
    deliveryLimit: deliveryLimit < 0 ? UNLIMITED : deliveryLimit,
    consumerTimeout: readConsumerTimeout(args) ?? UNLIMITED,
    deadLetterExchange: given['x-dead-letter-exchange'],
    deadLetterRoutingKey: given['x-dead-letter-routing-key'],
    holdsDeadLetters: given['x-dead-letter-strategy'] === 'at-least-once',
    isSingleActiveConsumer: given['x-single-active-consumer'] ?? false,
    /**
     * A durable queue stores every message, whatever its delivery mode. Deduplication needs this: if an id
     * survived a crash and its message did not, the publisher's repeat would be refused as a duplicate.
     */
    isAlwaysPersistent: type !== 'classic' || 'x-deduplication-window' in given,
    deliverAfter: given['x-deliver-after'] ?? 0,
    /** True only for the hidden queue of a delayed exchange. */
    obeysExchangeDelay: false,
    retryPlan: retryPlanOf(given),
    deduplicationWindow: given['x-deduplication-window'] ?? 0,
    groupHeader: given['x-group-header'],
    stream: type === 'stream' ? streamSettingsOf(given) : undefined,
  };
}

function streamSettingsOf(given: ArgumentValues) {
  return {
    partitions: given['x-partitions'] ?? 1,
    maxAge: given['x-max-age'] ?? UNLIMITED,
    /** Kept beyond `x-max-length-bytes`, since RabbitMQ may keep a segment more than that. */
    extraBytes: given['x-stream-max-segment-size-bytes'] ?? 0,
    dropsAcked: given['x-retention'] === 'acked',
    compression: given['x-compression'] ?? 'none',
  };
}
