// The keys of a policy's definition: one for each queue argument that has a policy rule, and a few others.

import { parseAge } from '../../arguments/age.js';
import {
  type PolicyRule,
  QUEUE_ARGUMENTS,
  QUEUE_TYPES,
  type QueueType,
  type Winner,
} from '../../arguments/queue-arguments.js';
import type { Json } from '../../message/field-json.js';

export type PolicyKey = PolicyRule & Required<Pick<PolicyRule, 'suits'>>;

// These tune RabbitMQ's mirroring (3.x), placement and paging. Here they only bear on which policy is chosen.
const TUNING: PolicyKey = { operator: 'operator', suits: QUEUE_TYPES };
const CLASSIC_TUNING: PolicyKey = { ...TUNING, suits: ['classic'] };

export const POLICY_KEYS = new Map(
  Object.entries<PolicyKey>({
    'alternate-exchange': { suits: QUEUE_TYPES },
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
    'max-in-memory-length': { operator: 'lower', suits: ['quorum'] },
    'max-in-memory-bytes': { operator: 'lower', suits: ['quorum'] },
    'target-group-size': { operator: 'higher', suits: ['quorum'] },
    'initial-cluster-size': { ...TUNING, suits: ['stream'] },
    'stream-filter-size-bytes': TUNING,
  }),
);
for (const [name, { types, policy }] of QUEUE_ARGUMENTS)
  if (policy) POLICY_KEYS.set(keyOf(name), { suits: types, ...policy });

export const DROPPING_LIMITS = [...POLICY_KEYS.keys()].filter((key) => POLICY_KEYS.get(key)?.dropsMessages);

export function keyOf(argument: string): string {
  return argument.slice('x-'.length);
}

/** Which counts of a policy's key and the queue's own argument. Nothing if the key sets no argument of this type. */
export function winnerFor(key: string, type: QueueType): Winner | undefined {
  const argument = QUEUE_ARGUMENTS.get(`x-${key}`);
  const winner = argument?.types.includes(type) ? argument.policy?.winner : undefined;
  return typeof winner === 'object' ? winner[type] : winner;
}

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
