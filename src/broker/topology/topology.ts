import {
  DELIVERY_ARGUMENTS,
  parseQueueSettings,
  type QueueSettings,
} from '../../arguments/queue-settings.js';
import { STREAM_ARGUMENTS } from '../../arguments/stream-settings.js';
import { messageOf } from '../../base/errors.js';
import type { Queue } from '../../engine/port/queue.js';
import type { QueueDeclaration } from '../../engine/port/queue-info.js';
import type { VhostEngine } from '../../engine/vhost-engine.js';
import { FieldTable } from '../../message/field-table.js';
import type { FieldValue } from '../../message/field-value.js';
import { DefaultRouter } from '../../routing/default-router.js';
import { DELAYED_TYPE } from '../../routing/delayed-type.js';
import {
  type Binding,
  bindingId,
  type Destination,
  Exchange,
  type ExchangeDeclaration,
  type Link,
} from '../../routing/exchange.js';
import { ExchangeTypes } from '../../routing/exchange-types.js';
import type { Router } from '../../routing/router.js';
import { UnavailableRouter } from '../../routing/unavailable-router.js';
import { effectiveArguments } from '../policies/effective-arguments.js';
import { type AppliedPolicies, Policies, type Policy } from '../policies/policies.js';
import { endsKeptSettings, PolicyUpgrade, type Warn } from '../policies/policy-upgrade.js';
import type { StoredShovel } from '../vhost-record.js';
import { delayQueueName, REPLY_TO, TRACE_EXCHANGE } from './names.js';
import {
  decodeArguments,
  type KeyedDefinition,
  type StoredBinding,
  type StoredClient,
  type StoredDefinition,
  type StoredQueue,
  storedBinding,
  storedExchange,
  storedPolicy,
  storedQueue,
} from './stored-definitions.js';

export const BUILT_IN_EXCHANGES = [
  { name: '', type: 'direct', isInternal: false },
  { name: 'amq.direct', type: 'direct', isInternal: false },
  { name: 'amq.fanout', type: 'fanout', isInternal: false },
  { name: 'amq.topic', type: 'topic', isInternal: false },
  { name: 'amq.headers', type: 'headers', isInternal: false },
  { name: 'amq.match', type: 'headers', isInternal: false },
  { name: TRACE_EXCHANGE, type: 'topic', isInternal: true },
];

/** A vhost's exchanges, queues and bindings. It keeps the stored ones in step; the rules for clients are in `Session`. */
export class Topology {
  readonly exchanges = new Map<string, Exchange>();
  readonly queues = new Map<string, Queue>();
  /** The hidden queues behind direct reply-to. Only the default exchange reaches them. */
  readonly replyQueues = new Map<string, Queue>();
  /** The hidden queues of delayed exchanges. */
  readonly delayQueues = new Set<Queue>();
  readonly policies = new Policies();
  readonly appliedPolicies = new WeakMap<Destination, AppliedPolicies>();
  /** As they were at the start, until their protocol takes them. */
  storedClients: StoredClient[] = [];
  /** By the shovel's id. */
  readonly storedShovels = new Map<string, StoredShovel>();
  /** Rises with every change, which ends all remembered routes. */
  version = 0;

  private readonly incoming = new Map<Destination, Set<Link>>();
  private readonly owned = new WeakMap<object, Set<Queue>>();
  private lastBindingOrder = 0;

  constructor(
    private readonly engine: Pick<VhostEngine, 'queues' | 'saveDefinition'>,
    private readonly warn: Warn,
    readonly exchangeTypes = new ExchangeTypes(),
  ) {
    for (const builtIn of BUILT_IN_EXCHANGES) {
      const declaration = { ...builtIn, isDurable: true, isAutoDelete: false, arguments: FieldTable.EMPTY };
      const router =
        builtIn.name === ''
          ? new DefaultRouter<Destination>(this.findQueue)
          : exchangeTypes.createRouter(builtIn.type, declaration);
      this.exchanges.set(builtIn.name, new Exchange(declaration, router));
    }
  }

  readonly findQueue = (name: string): Queue | undefined =>
    this.queues.get(name) ?? this.replyQueues.get(name);

  readonly findExchange = (name: string): Exchange | undefined => this.exchanges.get(name);

  /** The queue that has taken a deleted one's place. */
  namesakeOf({ name }: Queue): Queue | undefined {
    return this.findQueue(name) ?? [...this.delayQueues].find((delayQueue) => delayQueue.name === name);
  }

  /** With the hidden ones. */
  allQueues(): Queue[] {
    return [...this.queues.values(), ...this.replyQueues.values(), ...this.delayQueues];
  }

  /** Declares what was stored. The engine then gives each queue its messages. */
  restore(definitions: readonly StoredDefinition[]): void {
    this.storedClients = definitions.filter((stored) => stored.kind === 'client');
    for (const stored of definitions) if (stored.kind === 'shovel') this.storedShovels.set(stored.id, stored);
    for (const stored of definitions) if ('pattern' in stored) this.policies.put(stored);
    for (const exchange of this.exchanges.values()) this.applyPolicies(exchange);
    const upgrade = new PolicyUpgrade(
      definitions.filter((each) => each.kind === 'queue' || each.kind === 'group'),
      this.policies,
      this.warn,
    );
    for (const stored of definitions) {
      if (stored.kind !== 'exchange' && stored.kind !== 'queue') continue;
      const declaration = {
        ...stored,
        isDurable: !stored.isTransient,
        arguments: decodeArguments(stored.arguments),
        owner: undefined,
      };
      if (declaration.kind === 'queue') this.restoreQueue(declaration, upgrade);
      else
        this.placeExchange(new Exchange(declaration, this.restoreRouter(declaration)), declaration.queueId);
    }
    const bindings = definitions.filter((stored) => stored.kind === 'binding');
    for (const stored of bindings.sort((a, b) => (a.order ?? 0) - (b.order ?? 0)))
      this.restoreBinding(stored);
  }

  queuesOwnedBy(owner: object): Set<Queue> {
    const queues = this.owned.get(owner) ?? new Set();
    this.owned.set(owner, queues);
    return queues;
  }

  /** Throws if its type refuses it. */
  addExchange(declaration: ExchangeDeclaration): void {
    const exchange = new Exchange(
      declaration,
      this.exchangeTypes.createRouter(declaration.type, declaration),
    );
    this.placeExchange(exchange, declaration.type === DELAYED_TYPE ? this.engine.queues.takeId() : undefined);
    this.changed(storedExchange(exchange), true);
  }

  addQueue(declaration: QueueDeclaration, settings: QueueSettings): Queue {
    const queue = this.placeQueue(declaration, settings);
    if (declaration.owner) this.queuesOwnedBy(declaration.owner).add(queue);
    this.changed(storedQueue(queue), true);
    return queue;
  }

  bind(binding: Link): void {
    if (binding.source.bindings.has(bindingId(binding))) return;
    binding.source.router.add(binding);
    this.link(binding);
    this.changed(storedBinding(binding, ++this.lastBindingOrder), true);
  }

  /** @param keepsSource for taking back a bind, which must not use up an auto-delete exchange */
  unbind(like: Binding, keepsSource = false): void {
    const binding = like.source.bindings.get(bindingId(like));
    if (!binding) return;
    this.unlink(binding);
    if (!keepsSource && isSpent(binding.source)) this.delete(binding.source);
  }

  /** Deletes a queue or an exchange with its bindings, and the auto-delete exchanges that this leaves unused. */
  delete(first: Destination): void {
    const deleted = new Set([first]);
    for (const destination of deleted) {
      if (destination instanceof Exchange) {
        for (const binding of destination.bindings.values()) this.unlink(binding);
        this.exchanges.delete(destination.name);
        if (destination.delayQueue && this.delayQueues.delete(destination.delayQueue))
          this.engine.queues.delete(destination.delayQueue);
        this.changed(storedExchange(destination), false);
      } else {
        this.mapFor(destination.name).delete(destination.name);
        const { owner } = destination.declaration;
        if (owner) this.queuesOwnedBy(owner).delete(destination);
        this.engine.queues.delete(destination);
        this.changed(storedQueue(destination), false);
      }
      for (const binding of this.bindingsTo(destination)) {
        this.unlink(binding);
        if (isSpent(binding.source)) deleted.add(binding.source);
      }
    }
  }

  bindingsTo(destination: Destination): Iterable<Link> {
    return this.incoming.get(destination) ?? [];
  }

  setPaused(queue: Queue, isPaused: boolean): void {
    queue.setPaused(isPaused);
    this.changed(storedQueue(queue), true);
  }

  /** Changes one argument of a queue for good. */
  amend(queue: Queue, name: string, value: FieldValue): void {
    this.redeclare(queue, { arguments: queue.declaration.arguments.with(name, value) });
  }

  redeclare(queue: Queue, change: Partial<Pick<QueueDeclaration, 'arguments' | 'isParking' | 'kept'>>): void {
    queue.declaration = { ...queue.declaration, ...change };
    this.choosePolicies(queue);
    this.configure(queue);
    this.changed(storedQueue(queue), true);
  }

  /** The policies must have passed `checkPolicy`. */
  changePolicies(policies: readonly Policy[], action: 'put' | 'remove'): void {
    for (const policy of policies) {
      this.policies[action](policy);
      this.changed(storedPolicy(policy), action === 'put');
    }
    // For one policy, only what it had or now matches can change, and the others' patterns need not run.
    const [only] = policies.length === 1 ? policies : [];
    const matches = only && this.policies.patterns.compile(only.pattern);
    for (const target of [...this.exchanges.values(), ...this.queues.values()]) {
      const applied = this.appliedPolicies.get(target);
      const hadIt = only?.name === applied?.policy || only?.name === applied?.operatorPolicy;
      if (
        matches &&
        !hadIt &&
        !matches(target.name) &&
        !(!(target instanceof Exchange) && target.declaration.kept)
      )
        continue;
      this.applyPolicies(target);
      if (
        !(target instanceof Exchange) &&
        endsKeptSettings(policies, target, applied, this.appliedPolicies.get(target))
      )
        this.redeclare(target, { kept: undefined });
    }
  }

  private restoreQueue(
    stored: Omit<StoredQueue, 'arguments'> & QueueDeclaration,
    upgrade: PolicyUpgrade,
  ): void {
    const args = usableArguments(stored.arguments);
    if (args !== stored.arguments)
      this.warn(
        { queue: stored.name },
        'a stored queue has a bad value in an argument that is new, and goes on without those',
      );
    const usable = { ...stored, arguments: args };
    const isOld = stored.format === undefined;
    const declaration = isOld ? upgrade.of(usable) : usable;
    const queue = this.placeQueue(declaration, parseQueueSettings(args, stored.name), stored.id);
    if (stored.isPaused) queue.setPaused(true);
    if (isOld) this.changed(storedQueue(queue), true);
  }

  /** Its plugin may have gone, or changed its mind, since the exchange was stored. */
  private restoreRouter(declaration: ExchangeDeclaration): Router {
    const { name, type } = declaration;
    if (!this.exchangeTypes.has(type)) return new UnavailableRouter(name, `its type '${type}' is not loaded`);
    try {
      return this.exchangeTypes.createRouter(type, declaration);
    } catch (error) {
      return new UnavailableRouter(name, messageOf(error));
    }
  }

  private restoreBinding(stored: StoredBinding): void {
    const { destinationKind, routingKey } = stored;
    const source = this.exchanges.get(stored.source);
    const destination = (destinationKind === 'queue' ? this.queues : this.exchanges).get(stored.destination);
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
    this.link(binding);
    this.lastBindingOrder = stored.order ?? 0;
  }

  private applyPolicies(target: Destination): void {
    const hadPolicies = this.appliedPolicies.has(target);
    const applied = this.choosePolicies(target);
    if (target instanceof Exchange) {
      const fromPolicy = applied?.definition['alternate-exchange'] as string | undefined;
      target.alternate = target.declaration.arguments.get('alternate-exchange')?.asText() ?? fromPolicy;
    } else if (applied || hadPolicies || target.declaration.kept) this.configure(target);
  }

  private choosePolicies(target: Destination): AppliedPolicies | undefined {
    const applied = this.policies.appliedTo(target);
    if (applied) this.appliedPolicies.set(target, applied);
    else this.appliedPolicies.delete(target);
    return applied;
  }

  private configure(queue: Queue): void {
    const { arguments: declared, kept } = queue.declaration;
    const args = effectiveArguments(
      declared,
      this.appliedPolicies.get(queue)?.definition ?? {},
      kept?.values,
    );
    queue.configure(parseQueueSettings(args, queue.name));
  }

  private placeExchange(exchange: Exchange, delayQueueId: number | undefined): void {
    if (delayQueueId !== undefined) {
      exchange.delayQueue = this.engine.queues.createDelayQueue(
        delayQueueName(exchange.name),
        exchange,
        delayQueueId,
      );
      this.delayQueues.add(exchange.delayQueue);
    }
    this.exchanges.set(exchange.name, exchange);
    this.applyPolicies(exchange);
  }

  private mapFor(queueName: string): Map<string, Queue> {
    return queueName.startsWith(REPLY_TO) ? this.replyQueues : this.queues;
  }

  private placeQueue(declaration: QueueDeclaration, settings: QueueSettings, id?: number): Queue {
    const queue = this.engine.queues.create(declaration, settings, id);
    this.mapFor(queue.name).set(queue.name, queue);
    if (!queue.name.startsWith(REPLY_TO)) this.applyPolicies(queue);
    return queue;
  }

  private link(binding: Link): void {
    const { source, destination } = binding;
    source.bindings.set(bindingId(binding), binding);
    this.incoming.set(destination, (this.incoming.get(destination) ?? new Set()).add(binding));
  }

  private unlink(binding: Link): void {
    const { source, destination } = binding;
    source.router.remove(binding);
    source.bindings.delete(bindingId(binding));
    const incoming = this.incoming.get(destination);
    incoming?.delete(binding);
    if (incoming?.size === 0) this.incoming.delete(destination);
    this.changed(storedBinding(binding), false);
  }

  private changed(definition: KeyedDefinition, exists: boolean): void {
    this.version++;
    if (!definition) return;
    const [key, value] = definition;
    this.engine.saveDefinition(key, exists ? value : undefined);
  }
}

/** A queue that was stored with values which meant nothing then, and are wrong now, goes on without them. */
function usableArguments(stored: FieldTable): FieldTable {
  let args = stored;
  for (const names of [STREAM_ARGUMENTS, DELIVERY_ARGUMENTS]) {
    if (names.some((name) => args.get(name)) && !isValid(args))
      args = names.reduce((rest, name) => rest.without(name), args);
  }
  return args;
}

function isValid(args: FieldTable): boolean {
  try {
    parseQueueSettings(args, '');
    return true;
  } catch {
    return false;
  }
}

function isSpent(exchange: Exchange): boolean {
  return (
    exchange.declaration.isAutoDelete && exchange.bindings.size === 0 && !exchange.delayQueue?.waitingCount
  );
}
