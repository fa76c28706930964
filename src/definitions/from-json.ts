// From RabbitMQ's JSON shapes to the broker's own.
import type { z } from 'zod';
import type { Logins } from '../broker/access/logins.js';
import { importedHash, NO_PASSWORD, type PasswordHash, RABBIT_SHA256 } from '../broker/access/passwords.js';
import type { Policy, PolicyKind } from '../broker/policies/policies.js';
import type { QueueRequest } from '../broker/topology/declarations.js';
import type { VhostRecord } from '../broker/vhost-record.js';
import { tableFromJson } from '../message/field-json.js';
import type { ExchangeDeclaration } from '../routing/exchange.js';
import type { exchangeShape, policyShape, queueShape, userShape, vhostShape } from './shapes.js';

/** Some versions of RabbitMQ export these in place of a type. */
const NO_QUEUE_TYPE: unknown[] = ['undefined', ''];

/** Gives nothing if the entry says nothing of a password. */
export async function passwordFrom(
  json: z.output<typeof userShape>,
  logins: Logins,
): Promise<PasswordHash | undefined> {
  if (json.password !== undefined) return json.password === '' ? NO_PASSWORD : logins.hash(json.password);
  if (json.password_hash === undefined) return undefined;
  return importedHash(json.hashing_algorithm ?? RABBIT_SHA256, json.password_hash ?? '');
}

export function vhostChangesFrom({
  description,
  tags,
  default_queue_type: type,
  tracing,
}: z.output<typeof vhostShape>): Partial<VhostRecord> {
  return {
    description: description ?? undefined,
    tags,
    defaultQueueType: type === 'undefined' ? 'classic' : (type ?? undefined),
    tracing,
  };
}

/** RabbitMQ may name a type by its module, as in `rabbit_quorum_queue`. */
export function queueTypeFrom(text: string | null | undefined): string | undefined {
  return NO_QUEUE_TYPE.includes(text)
    ? undefined
    : text?.replace(/^rabbit_(classic|quorum|stream)_queue$/, '$1');
}

export function queueFrom(name: string, json: z.output<typeof queueShape>): QueueRequest {
  const args = tableFromJson(json.arguments);
  return {
    name,
    isDurable: json.durable,
    isAutoDelete: json.auto_delete,
    isExclusive: false,
    arguments: NO_QUEUE_TYPE.includes(json.arguments['x-queue-type']) ? args.without('x-queue-type') : args,
  };
}

export function exchangeFrom(name: string, json: z.output<typeof exchangeShape>): ExchangeDeclaration {
  const { type, durable: isDurable, auto_delete: isAutoDelete, internal: isInternal } = json;
  return { name, type, isDurable, isAutoDelete, isInternal, arguments: tableFromJson(json.arguments) };
}

export function policyFrom(kind: PolicyKind, name: string, json: z.output<typeof policyShape>): Policy {
  return {
    kind,
    name,
    pattern: json.pattern,
    applyTo: json['apply-to'],
    priority: json.priority,
    definition: json.definition,
  };
}
