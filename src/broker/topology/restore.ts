// Builds a vhost's topology from its stored definitions. The engine then gives each queue its messages.
import { messageOf } from '../../base/errors.js';
import { Exchange, type ExchangeDeclaration } from '../../routing/exchange.js';
import type { ExchangeTypes } from '../../routing/exchange-types.js';
import type { Router } from '../../routing/router.js';
import { UnavailableRouter } from '../../routing/unavailable-router.js';
import { PolicyUpgrade, type Warn } from '../policies/policy-upgrade.js';
import { withoutRefusedNewArguments } from './old-arguments.js';
import {
  decodeArguments,
  type StoredBinding,
  type StoredDefinition,
  type StoredExchange,
  type StoredQueue,
} from './stored-definitions.js';
import type { Topology } from './topology.js';

export function restoreTopology(
  topology: Topology,
  definitions: readonly StoredDefinition[],
  warn: Warn,
): void {
  for (const stored of definitions) {
    if (stored.kind === 'client') topology.storedClients.push(stored);
    else if (stored.kind === 'shovel') topology.storedShovels.set(stored.id, stored);
    else if ('pattern' in stored) topology.policies.put(stored);
  }
  for (const builtIn of topology.exchanges.values()) topology.appliedPolicies.assign(builtIn);

  const queuesAndGroups = definitions.filter((each) => each.kind === 'queue' || each.kind === 'group');
  const upgrade = new PolicyUpgrade(queuesAndGroups, topology.policies, warn);
  for (const stored of definitions) {
    if (stored.kind === 'queue') restoreQueue(topology, stored, upgrade, warn);
    else if (stored.kind === 'exchange') restoreExchange(topology, stored);
  }
  const bindings = definitions.filter((stored) => stored.kind === 'binding');
  for (const stored of bindings.sort((a, b) => (a.order ?? 0) - (b.order ?? 0)))
    restoreBinding(topology, stored);
}

function restoreQueue(topology: Topology, stored: StoredQueue, upgrade: PolicyUpgrade, warn: Warn): void {
  const storedArgs = decodeArguments(stored.arguments);
  const args = withoutRefusedNewArguments(storedArgs);
  if (args !== storedArgs)
    warn(
      { queue: stored.name },
      'a stored queue has a bad value in an argument that is new, and goes on without those',
    );
  const usable = { ...stored, isDurable: !stored.isTransient, arguments: args, owner: undefined };
  const isBeforeFormat3 = stored.format === undefined;
  const queue = topology.placeQueue(isBeforeFormat3 ? upgrade.of(usable) : usable, stored.id);
  if (stored.isPaused) queue.setPaused(true);
  if (isBeforeFormat3) topology.save(queue);
}

function restoreExchange(topology: Topology, stored: StoredExchange): void {
  const declaration = {
    ...stored,
    isDurable: !stored.isTransient,
    arguments: decodeArguments(stored.arguments),
  };
  topology.placeExchange(
    new Exchange(declaration, routerFor(declaration, topology.exchangeTypes)),
    stored.queueId,
  );
}

/** The type's plugin may be gone, or may now refuse an exchange that it once took. */
function routerFor(declaration: ExchangeDeclaration, types: ExchangeTypes): Router {
  const { name, type } = declaration;
  if (!types.has(type)) return new UnavailableRouter(name, `its type '${type}' is not loaded`);
  try {
    return types.createRouter(type, declaration);
  } catch (error) {
    return new UnavailableRouter(name, messageOf(error));
  }
}

function restoreBinding(topology: Topology, stored: StoredBinding): void {
  const { destinationKind, routingKey } = stored;
  const source = topology.exchanges.get(stored.source);
  const destination = topology.find(destinationKind, stored.destination);
  if (!source || !destination)
    throw new Error(`a stored binding lacks one of its ends: ${JSON.stringify(stored)}`);
  const binding = {
    source,
    destination,
    destinationKind,
    routingKey,
    arguments: decodeArguments(stored.arguments),
  };
  try {
    if (source.isAvailable) source.router.add(binding);
  } catch (error) {
    // To route by the other bindings alone would lose messages unnoticed.
    source.router = new UnavailableRouter(source.name, messageOf(error));
  }
  topology.placeBinding(binding, stored.order ?? 0);
}
