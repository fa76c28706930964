import { BrokerError, preconditionFailed } from '../base/errors.js';
import { ArgumentReader } from '../message/argument-reader.js';
import { FieldTable } from '../message/field-table.js';
import type { Consumer } from '../queues/consumer.js';
import type { Subscription } from '../queues/consumer-set.js';
import type { Queue, QueueDeclaration } from '../queues/queue.js';
import { parseQueueSettings } from '../queues/queue-settings.js';
import { type Binding, createRouter, Exchange, type ExchangeDeclaration } from '../routing/exchange.js';
import { assertSameExchange, assertSameQueue } from './equivalence.js';
import { describe, generatedName, REPLY_TO, RESERVED_PREFIX } from './names.js';
import type { Topology } from './topology.js';
import type { User } from './users.js';
import type { Vhost } from './vhost.js';

export interface QueueRequest extends Omit<QueueDeclaration, 'owner'> {
  readonly isExclusive: boolean;
}

export interface BindingRequest {
  readonly source: string;
  readonly destinationKind: 'queue' | 'exchange';
  readonly destination: string;
  readonly routingKey: string;
  readonly arguments: FieldTable;
}

/** One client's use of a vhost. Every protocol declares, binds and consumes through it, so the rules exist once. */
export class Session {
  /** Kept by protocols that have channels. */
  channelCount = 0;

  private readonly topology: Topology;

  /** @param evict closes the client's connection, when the broker ends the session */
  constructor(
    readonly vhost: Vhost,
    readonly user: User,
    readonly evict: (reason: BrokerError) => void,
  ) {
    if (!vhost.isRunning) throw vhost.downError();
    this.topology = vhost.topology;
    vhost.sessions.add(this);
  }

  close(): void {
    if (!this.vhost.sessions.delete(this) || !this.vhost.isRunning) return;
    this.vhost.guard(() => {
      for (const queue of this.topology.queuesOwnedBy(this)) this.topology.delete(queue);
    });
  }

  describe(kind: 'queue' | 'exchange', name: string): string {
    return describe(kind, name, this.vhost.name);
  }

  queue(name: string): Queue {
    return this.findQueue(name) ?? this.notFound('queue', name);
  }

  /** Any exchange but the default one, which can only be published to. */
  exchange(name: string): Exchange {
    return this.findExchange(name) ?? this.notFound('exchange', name);
  }

  exchangeForPublishing(name: string): Exchange {
    const exchange = this.topology.findExchange(name) ?? this.notFound('exchange', name);
    if (!exchange.declaration.isInternal) return exchange;
    throw new BrokerError('ACCESS_REFUSED', `cannot publish to internal ${this.describe('exchange', name)}`);
  }

  /** An empty name asks for a generated one. */
  declareQueue(request: QueueRequest): Queue {
    assertNotReserved('queue', request.name);
    const name = request.name || generatedName('amq.gen-');
    const subject = this.describe('queue', name);
    const settings = parseQueueSettings(request.arguments, subject);
    const declaration: QueueDeclaration = {
      name,
      isDurable: request.isDurable && !request.isExclusive,
      isAutoDelete: request.isAutoDelete,
      arguments: request.arguments,
      owner: request.isExclusive ? this : undefined,
    };
    const existing = this.topology.queues.get(name);
    if (!existing) {
      if (settings.type === 'quorum') assertLasting(request, subject);
      return this.topology.addQueue(declaration, settings);
    }
    if (existing.declaration.owner !== declaration.owner) throw this.locked(name);
    assertSameQueue(declaration, existing.declaration, subject);
    existing.markUsed();
    return existing;
  }

  /** The hidden queue behind a direct reply-to consumer. It goes when that consumer does. */
  declareReplyQueue(): Queue {
    const name = generatedName(`${REPLY_TO}.`);
    const declaration = {
      name,
      isDurable: false,
      isAutoDelete: true,
      arguments: FieldTable.EMPTY,
      owner: this,
    };
    return this.topology.addQueue(declaration, parseQueueSettings(FieldTable.EMPTY, name));
  }

  assertReplyQueue(name: string): void {
    if (!this.topology.replyQueues.has(name)) this.notFound('queue', name);
  }

  /** Returns the number of ready messages that went with it. */
  deleteQueue(name: string, conditions: { ifUnused: boolean; ifEmpty: boolean }): number {
    const queue = this.findQueue(name);
    if (!queue) return 0;
    const { count } = queue.ready;
    if (conditions.ifEmpty && count > 0)
      throw preconditionFailed(`${this.describe('queue', name)} not empty`);
    if (conditions.ifUnused && queue.consumers.size > 0)
      throw preconditionFailed(`${this.describe('queue', name)} in use`);
    this.topology.delete(queue);
    return count;
  }

  subscribe(queue: Queue, consumer: Consumer): Subscription {
    if (queue.consumers.hasExclusive || (consumer.isExclusive && queue.consumers.size > 0)) {
      throw new BrokerError('ACCESS_REFUSED', `${this.describe('queue', queue.name)} in exclusive use`);
    }
    return queue.subscribe(consumer);
  }

  declareExchange(declaration: ExchangeDeclaration): void {
    const router = createRouter(declaration.type);
    const existing = this.findExchange(declaration.name);
    const subject = this.describe('exchange', declaration.name);
    if (existing) {
      assertSameExchange(declaration, existing.declaration, subject);
      return;
    }
    assertNotReserved('exchange', declaration.name);
    new ArgumentReader(declaration.arguments, subject).name('alternate-exchange');
    this.topology.addExchange(new Exchange(declaration, router));
  }

  deleteExchange(name: string, ifUnused: boolean): void {
    const exchange = this.findExchange(name);
    const subject = this.describe('exchange', name);
    if (name.startsWith(RESERVED_PREFIX))
      throw new BrokerError('ACCESS_REFUSED', `deletion of system ${subject} not allowed`);
    if (!exchange) return;
    if (ifUnused && exchange.bindings.size > 0) throw preconditionFailed(`${subject} in use`);
    this.topology.delete(exchange);
  }

  bind(request: BindingRequest): void {
    const { source, destination } = this.endsOf(request);
    if (!source) this.notFound('exchange', request.source);
    if (!destination) this.notFound(request.destinationKind, request.destination);
    this.topology.bind({ source, destination, routingKey: request.routingKey, arguments: request.arguments });
  }

  unbind(request: BindingRequest): void {
    const { source, destination } = this.endsOf(request);
    if (!source || !destination) return;
    this.topology.unbind({
      source,
      destination,
      routingKey: request.routingKey,
      arguments: request.arguments,
    });
  }

  private endsOf({ source, destinationKind, destination }: BindingRequest): Partial<Binding> {
    return {
      source: this.findExchange(source),
      destination: destinationKind === 'queue' ? this.findQueue(destination) : this.findExchange(destination),
    };
  }

  private findQueue(name: string): Queue | undefined {
    const queue = this.topology.queues.get(name);
    const owner = queue?.declaration.owner;
    if (owner && owner !== this) throw this.locked(name);
    return queue;
  }

  private findExchange(name: string): Exchange | undefined {
    if (name === '')
      throw new BrokerError('ACCESS_REFUSED', 'operation not permitted on the default exchange');
    return this.topology.findExchange(name);
  }

  private notFound(kind: 'queue' | 'exchange', name: string): never {
    throw new BrokerError('NOT_FOUND', `no ${this.describe(kind, name)}`);
  }

  private locked(name: string): BrokerError {
    const hint = 'It belongs to another connection, or was declared with the other value of exclusive.';
    return new BrokerError(
      'RESOURCE_LOCKED',
      `cannot obtain exclusive access to locked ${this.describe('queue', name)}. ${hint}`,
    );
  }
}

function assertNotReserved(kind: 'queue' | 'exchange', name: string): void {
  if (!name.startsWith(RESERVED_PREFIX)) return;
  throw new BrokerError('ACCESS_REFUSED', `${kind} name '${name}' contains reserved prefix 'amq.*'`);
}

function assertLasting({ isAutoDelete, isExclusive, isDurable }: QueueRequest, subject: string): void {
  const property =
    (isAutoDelete && 'auto-delete') || (isExclusive && 'exclusive-owner') || (!isDurable && 'non-durable');
  if (property) throw preconditionFailed(`invalid property '${property}' for ${subject}`);
}
