// What each key of a policy's definition means. The facts about RabbitMQ are those of 4.3, and of 3.x for `ha-*`.

import type { QueueType } from '../../arguments/queue-settings.js';
import { parseAge } from '../../arguments/stream-settings.js';
import type { Json } from '../../message/field-json.js';

/** Which of two values counts: the lower limit, the higher number, or that of the operator or the policy. */
type Winner = 'lower' | 'higher' | 'argument' | 'policy' | 'operator';

export interface PolicyKey {
  /** A policy with this key is passed over for queues of these types. */
  readonly lackedBy?: readonly QueueType[];
  /** The queues that it gives the argument `x-<key>`, and what wins if they were declared with that too. */
  readonly sets?: Partial<Record<QueueType, Winner>>;
  /** Only if an operator policy may have the key: what wins if the ordinary policy has it too. */
  readonly inOperatorPolicy?: Winner;
  /** RabbitMQ does not know it. */
  readonly isOwn?: true;
  /** RabbitMQ has it for quorum queues only, and Leveret for classic ones too. */
  readonly isQuorumOnly?: true;
}

const inQueues = (winner: Winner) => ({ classic: winner, quorum: winner });

const LIMIT: PolicyKey = { lackedBy: ['stream'], sets: inQueues('lower'), inOperatorPolicy: 'lower' };
const DEAD_LETTER: PolicyKey = { lackedBy: ['stream'], sets: inQueues('argument') };
const OWN_DELIVERY: PolicyKey = { ...DEAD_LETTER, isOwn: true };
const OWN_STREAM: PolicyKey = { lackedBy: ['classic', 'quorum'], sets: { stream: 'argument' }, isOwn: true };

// These tune RabbitMQ's mirroring, placement and paging. They only bear on which policy is chosen.
const TUNING: PolicyKey = { inOperatorPolicy: 'operator' };
const CLASSIC_TUNING: PolicyKey = { ...TUNING, lackedBy: ['quorum', 'stream'] };
const QUORUM_TUNING: PolicyKey = { ...TUNING, lackedBy: ['classic', 'stream'], isQuorumOnly: true };
const STREAM_TUNING: PolicyKey = { ...TUNING, lackedBy: ['classic', 'quorum'] };

export const POLICY_KEYS: ReadonlyMap<string, PolicyKey> = new Map(
  Object.entries<PolicyKey>({
    'alternate-exchange': {},
    'message-ttl': LIMIT,
    expires: LIMIT,
    'max-length': LIMIT,
    'max-length-bytes': { sets: { ...inQueues('lower'), stream: 'policy' }, inOperatorPolicy: 'lower' },
    'max-age': { lackedBy: ['classic', 'quorum'], sets: { stream: 'policy' }, inOperatorPolicy: 'lower' },
    'delivery-limit': { ...LIMIT, lackedBy: ['classic', 'stream'], isQuorumOnly: true },
    'consumer-timeout': { sets: { ...inQueues('lower'), stream: 'lower' }, inOperatorPolicy: 'lower' },
    overflow: {
      lackedBy: ['stream'],
      sets: { classic: 'argument', quorum: 'policy' },
      inOperatorPolicy: 'operator',
    },
    'dead-letter-exchange': DEAD_LETTER,
    'dead-letter-routing-key': DEAD_LETTER,
    'dead-letter-strategy': { ...DEAD_LETTER, lackedBy: ['classic', 'stream'], isQuorumOnly: true },
    'delayed-retry-type': { sets: inQueues('policy'), inOperatorPolicy: 'operator' },
    'delayed-retry-min': { sets: inQueues('lower'), inOperatorPolicy: 'higher' },
    'delayed-retry-max': { sets: inQueues('lower'), inOperatorPolicy: 'lower' },

    'deliver-after': OWN_DELIVERY,
    'retry-delays': OWN_DELIVERY,
    'deduplication-window': OWN_DELIVERY,
    'group-header': OWN_DELIVERY,
    retention: OWN_STREAM,
    compression: OWN_STREAM,

    'ha-mode': CLASSIC_TUNING,
    'ha-params': CLASSIC_TUNING,
    'ha-sync-mode': CLASSIC_TUNING,
    'ha-promote-on-shutdown': CLASSIC_TUNING,
    'ha-promote-on-failure': CLASSIC_TUNING,
    'ha-sync-batch-size': TUNING,
    'queue-mode': CLASSIC_TUNING,
    'queue-master-locator': CLASSIC_TUNING,
    'queue-leader-locator': TUNING,
    'queue-version': TUNING,
    'consumer-disconnected-timeout': TUNING,
    'max-in-memory-length': { ...QUORUM_TUNING, inOperatorPolicy: 'lower' },
    'max-in-memory-bytes': { ...QUORUM_TUNING, inOperatorPolicy: 'lower' },
    'target-group-size': { ...QUORUM_TUNING, inOperatorPolicy: 'higher' },
    'initial-cluster-size': STREAM_TUNING,
    'stream-max-segment-size-bytes': { ...STREAM_TUNING, sets: { stream: 'policy' } },
    'stream-filter-size-bytes': TUNING,
  }),
);

export const DROPPING_LIMITS = [
  'message-ttl',
  'expires',
  'max-length',
  'max-length-bytes',
  'delivery-limit',
  'max-age',
];

/** A limit as a number to compare. Infinity if it is missing or means none, as a negative delivery limit does. */
export function sizeOfLimit(key: string, limit: Json | undefined): number {
  const size = typeof limit === 'string' ? parseAge(limit) : limit;
  const isNone = typeof size !== 'number' || size < 0 || (key === 'consumer-timeout' && size === 0);
  return isNone ? Number.POSITIVE_INFINITY : size;
}

/** Whether the policy's value beats the argument, or the operator's value beats the policy's. */
export function overrules(key: string, winner: Winner, value: Json, other: Json | undefined): boolean {
  if (other === undefined) return true;
  if (winner === 'lower') return sizeOfLimit(key, value) < sizeOfLimit(key, other);
  if (winner === 'higher') return Number(value) > Number(other);
  return winner !== 'argument';
}
