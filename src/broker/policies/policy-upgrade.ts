// Up to format 2, the matching policy of highest priority applied with those of its keys that fitted the
// queue. This file brings a queue of that time under RabbitMQ's rules, so that the change drops no message.

import { isDeepStrictEqual } from 'node:util';
import { argumentsWhere, RETRY_ARGUMENTS } from '../../arguments/queue-arguments.js';
import { typeOfQueue } from '../../arguments/queue-settings.js';
import { compileStoredPattern, type Pattern } from '../../base/pattern.js';
import type { StoredGroupName } from '../../engine/port/consumer-group.js';
import { PARKING_SUFFIX, parkingQueueName } from '../../engine/port/parking.js';
import type { QueueDeclaration } from '../../engine/port/queue-info.js';
import { type Json, tableToJson } from '../../message/field-json.js';
import { RETAINED_QUEUE } from '../topology/names.js';
import { decodeArguments, type StoredQueue } from '../topology/stored-definitions.js';
import { effectiveArguments } from './effective-arguments.js';
import { type AppliedPolicies, combinePolicies, isMeantFor, type Policies, type Policy } from './policies.js';
import { DROPPING_LIMITS, keyOf, overrules, sizeOfLimit, winnerFor } from './policy-keys.js';

export type Warn = (facts: object, message: string) => void;
/** By policy key. */
type Values = Record<string, Json | undefined>;
type NamedQueue = Pick<QueueDeclaration, 'name' | 'arguments'>;

const SET_BY_POLICIES = argumentsWhere(({ policy }) => policy);

export class PolicyUpgrade {
  private parkingNames: Set<string> | undefined;
  private formerPatterns: [Policy, Pattern][] | undefined;

  constructor(
    private readonly definitions: readonly (StoredQueue | StoredGroupName)[],
    private readonly policies: Policies,
    private readonly warn: Warn,
  ) {}

  /** Logs what changes for the queue, and gives it the settings that it has to keep. */
  of(old: QueueDeclaration): QueueDeclaration {
    if (old.name === RETAINED_QUEUE) return old;
    const queue = this.isParkingQueue(old.name) ? { ...old, isParking: true } : old;
    const before = this.formerPolicies(queue);
    const after = this.policies.forQueue(queue);
    if (!before && !after) return queue;

    const was = formerValues(queue, before);
    const now = valuesIn(tableToJson(effectiveArguments(queue.arguments, after?.definition ?? {})));
    const [oldNames, newNames] = [namesOf(before), namesOf(after)];
    if (isDeepStrictEqual([oldNames, was], [newNames, now])) return queue;
    const values = Object.fromEntries(harmfulChanges(was, now).map((key) => [key, was[key] ?? null]));
    const keepsAny = Object.keys(values).length > 0;
    this.warn(
      {
        queue: queue.name,
        before: { ...oldNames, settings: was },
        after: { ...newNames, settings: now },
        kept: keepsAny ? values : undefined,
      },
      `policies are now chosen as in RabbitMQ, which changes those of a queue${
        keepsAny
          ? '; so that it drops no message, it keeps some settings until its policy is saved again'
          : ''
      }`,
    );
    return keepsAny ? { ...queue, kept: { values, ...oldNames } } : queue;
  }

  private formerPolicies({ name, arguments: declared }: NamedQueue): AppliedPolicies | undefined {
    const type = typeOfQueue(declared);
    const skipsParked = ({ definition }: Policy) =>
      name.endsWith(PARKING_SUFFIX) && ('retry-delays' in definition || 'delayed-retry-min' in definition);
    const meant = this.formerlyMatching(name).filter((policy) => isMeantFor(policy, type));
    return combinePolicies(
      meant.find((policy) => policy.kind === 'policy' && !skipsParked(policy)),
      meant.find((policy) => policy.kind === 'operator_policy'),
    );
  }

  /** Patterns matched the characters of a name, not its bytes. One that no longer compiles may have matched any. */
  private formerlyMatching(name: string): Policy[] {
    this.formerPatterns ??= this.policies
      .all()
      .map((policy) => [policy, compileStoredPattern(policy.pattern, { isUnicode: true }) ?? (() => true)]);
    return this.formerPatterns.filter(([, matches]) => matches(name)).map(([policy]) => policy);
  }

  /** Format 2 did not mark parking queues, so they are found from the queues and groups that park in them. */
  private isParkingQueue(name: string): boolean {
    if (!name.endsWith(PARKING_SUFFIX)) return false;
    this.parkingNames ??= new Set(this.namesThatPark().map(parkingQueueName));
    return this.parkingNames.has(name);
  }

  private namesThatPark(): string[] {
    const queues = this.definitions.filter((stored) => stored.kind === 'queue');
    const namesById = new Map(queues.map(({ id, name }) => [id, name]));
    const groups = this.definitions.filter((stored) => stored.kind === 'group');
    const parking = queues
      .map(({ name, arguments: args }) => ({ name, arguments: decodeArguments(args) }))
      .filter((queue) => parks(formerValues(queue, this.formerPolicies(queue))));
    return [
      ...parking.map(({ name }) => name),
      ...groups.map(({ queueId, name }) => `${namesById.get(queueId)}.${name}`),
    ];
  }
}

/**
 * An operator who saves or deletes a policy that a queue has or had has seen the new rules, so the queue
 * needs its old settings no longer.
 */
export function endsKeptSettings(
  changed: readonly Policy[],
  ofQueue: (Partial<AppliedPolicies> | undefined)[],
): boolean {
  return changed.some(({ kind, name }) =>
    ofQueue.some((names) => (kind === 'policy' ? names?.policy : names?.operatorPolicy) === name),
  );
}

function namesOf(applied: AppliedPolicies | undefined) {
  return { policy: applied?.policy, operatorPolicy: applied?.operatorPolicy };
}

function valuesIn(args: Record<string, Json>): Values {
  return Object.fromEntries(
    SET_BY_POLICIES.filter((name) => name in args).map((name) => [keyOf(name), args[name]]),
  );
}

/** The queue's settings under the old rules: the lower of two limits, and otherwise the argument over the policy. */
function formerValues({ arguments: declared }: NamedQueue, applied: AppliedPolicies | undefined): Values {
  const type = typeOfQueue(declared);
  const values = valuesIn(tableToJson(declared));
  const hasOwnDeliveryLimit = 'delivery-limit' in values;
  for (const [key, value] of Object.entries(applied?.definition ?? {})) {
    const winner = DROPPING_LIMITS.includes(key) || key === 'consumer-timeout' ? 'lower' : 'argument';
    if (winnerFor(key, type) && overrules(key, winner, value, values[key])) values[key] = value;
  }
  if ('dead-letter-exchange' in values) return values;
  delete values['dead-letter-routing-key'];
  if (type === 'classic' && !hasOwnDeliveryLimit && !parks(values)) delete values['delivery-limit'];
  return values;
}

function parks(values: Values): boolean {
  const hasLinearRetry = 'delayed-retry-min' in values && values['delayed-retry-type'] !== 'disabled';
  return ('retry-delays' in values || hasLinearRetry) && !('dead-letter-exchange' in values);
}

/** The keys whose new value could drop a message that the old one keeps. */
function harmfulChanges(was: Values, now: Values): string[] {
  const harmful = DROPPING_LIMITS.filter((key) => sizeOfLimit(key, now[key]) < sizeOfLimit(key, was[key]));
  const refuses = (values: Values) => String(values.overflow).startsWith('reject-publish');
  if (refuses(was)) harmful.push('overflow');
  if (was['dead-letter-strategy'] === 'at-least-once') harmful.push('dead-letter-strategy');
  // Another exchange or key may lead to no queue.
  if ('dead-letter-exchange' in was || parks(was))
    harmful.push('dead-letter-exchange', 'dead-letter-routing-key');
  if (parks(was) && !parks(now)) harmful.push(...RETRY_ARGUMENTS.map(keyOf));
  // New retries can run out, and send a message to an exchange that leads to no queue.
  if ('retry-delays' in now && 'dead-letter-exchange' in was) harmful.push('retry-delays');
  if (Number(now['deduplication-window']) > Number(was['deduplication-window'] ?? 0))
    harmful.push('deduplication-window');
  if (now.retention === 'acked') harmful.push('retention');
  return harmful.filter((key) => !isDeepStrictEqual(was[key], now[key]));
}
