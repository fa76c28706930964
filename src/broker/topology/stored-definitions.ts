// Exchanges, queues, bindings and policies as they are stored or handed over. See docs/storage-format.md.

import type { StoredGroupName } from '../../engine/port/consumer-group.js';
import type { Queue } from '../../engine/port/queue.js';
import type { KeptSettings } from '../../engine/port/queue-info.js';
import { FieldTable } from '../../message/field-table.js';
import { type Binding, type Exchange, kindOf } from '../../routing/exchange.js';
import { FORMAT_VERSION } from '../../storage/folder/folder-layout.js';
import type { Policy } from '../policies/policies.js';
import type { StoredShovel } from '../vhost-record.js';

export interface StoredExchange {
  kind: 'exchange';
  name: string;
  type: string;
  isAutoDelete: boolean;
  isInternal: boolean;
  arguments: string;
  /** Of a delayed exchange's hidden queue. */
  queueId?: number;
  /** Only in a handover. */
  isTransient?: true;
}

export interface StoredQueue {
  kind: 'queue';
  id: number;
  isPaused: boolean;
  name: string;
  isAutoDelete: boolean;
  arguments: string;
  /** Only in a handover. */
  isTransient?: true;
  /** Missing before format 3, when its policies were chosen by other rules. */
  format?: number;
  isParking?: boolean;
  kept?: KeptSettings;
}

export interface StoredBinding {
  kind: 'binding';
  source: string;
  destinationKind: 'queue' | 'exchange';
  destination: string;
  routingKey: string;
  arguments: string;
  /** Rises with each binding that is made. Without one, it counts as 0. */
  order?: number;
}

/** What a protocol keeps of a client between its connections. Only that protocol reads `state`. */
export interface StoredClient {
  kind: 'client';
  id: string;
  state: unknown;
}

export type StoredDefinition =
  StoredExchange | StoredQueue | StoredBinding | StoredGroupName | StoredClient | StoredShovel | Policy;

export function isDurableBinding({ source, destination }: Binding): boolean {
  return source.declaration.isDurable && destination.declaration.isDurable;
}

export function exchangeRecord({ declaration, delayQueue }: Exchange): StoredExchange {
  const { name, type, isAutoDelete, isInternal } = declaration;
  const args = encodeArguments(declaration.arguments);
  return { kind: 'exchange', name, type, isAutoDelete, isInternal, arguments: args, queueId: delayQueue?.id };
}

export function queueRecord({ id, declaration, isPaused }: Queue): StoredQueue {
  const { name, isAutoDelete, isParking, kept } = declaration;
  return {
    kind: 'queue',
    id,
    isPaused,
    name,
    isAutoDelete,
    arguments: encodeArguments(declaration.arguments),
    format: FORMAT_VERSION,
    isParking,
    kept,
  };
}

export function bindingRecord(binding: Binding, order?: number): StoredBinding {
  const { source, destination, routingKey } = binding;
  return {
    kind: 'binding',
    source: source.name,
    destinationKind: kindOf(destination),
    destination: destination.name,
    routingKey,
    arguments: encodeArguments(binding.arguments),
    order,
  };
}

export function encodeArguments(table: FieldTable): string {
  return table.encode().toString('base64');
}

export function decodeArguments(encoded: string): FieldTable {
  return FieldTable.decode(Buffer.from(encoded, 'base64'));
}
