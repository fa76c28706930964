// A vhost's non-durable queues, exchanges and messages, which a handover carries and any other stop loses.
// Exclusive queues are left out, since they end with their connections.
import type { WorkQueue } from '../../engine/port/queue.js';
import { type Destination, Exchange } from '../../routing/exchange.js';
import type { Vhost } from '../vhost.js';
import {
  bindingRecord,
  exchangeRecord,
  isDurableBinding,
  queueRecord,
  type StoredDefinition,
} from './stored-definitions.js';
import type { Topology } from './topology.js';

export function transientQueues({ queues }: Topology): WorkQueue[] {
  // A stream is always durable.
  return [...queues.values()].filter(
    (queue): queue is WorkQueue => !queue.declaration.isDurable && !isExclusive(queue),
  );
}

/** The non-durable exchanges and queues, and their bindings, in the form that `restoreTopology` takes. */
export function transientDefinitions(topology: Topology): StoredDefinition[] {
  const exchanges = [...topology.exchanges.values()];
  const records = [
    ...exchanges.filter(({ declaration }) => !declaration.isDurable).map(exchangeRecord),
    ...transientQueues(topology).map(queueRecord),
  ];
  const bindings = exchanges
    .flatMap(({ bindings }) => [...bindings.values()])
    .filter((binding) => !isDurableBinding(binding) && !isExclusive(binding.destination));
  return [
    ...records.map((record) => ({ ...record, isTransient: true as const })),
    ...bindings.map((binding) => bindingRecord(binding)),
  ];
}

export function transientCounts(topology: Topology): { messages: number; queues: number } {
  const shared = topology.allQueues().filter((queue) => !isExclusive(queue));
  const messages = shared.reduce((sum, queue) => sum + queue.usage().transientMessages, 0);
  return { messages, queues: transientQueues(topology).length };
}

/** Call when the vhost stops without handing them over. */
export function warnOfTransientLoss(vhost: Vhost | undefined, reason: string): void {
  if (!vhost) return;
  const counts = transientCounts(vhost.topology);
  if (counts.messages + counts.queues > 0)
    vhost.warn({ ...counts, reason }, 'transient messages and non-durable queues are lost');
}

export function isExclusive(destination: Destination): boolean {
  return !(destination instanceof Exchange) && destination.declaration.owner !== undefined;
}
