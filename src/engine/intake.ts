import { Deque } from '../base/deque.js';
import { preconditionFailed } from '../base/errors.js';
import { Task } from '../base/scheduler.js';
import { describe } from '../broker/names.js';
import { parkingQueues } from '../broker/parking.js';
import { withoutBlindCopies } from '../broker/publisher.js';
import type { Sender } from '../broker/tracing/tracer.js';
import type { Vhost } from '../broker/vhost.js';
import type { Content } from '../message/content.js';
import type { Message } from '../message/message.js';
import type { Exchange } from '../routing/exchange.js';
import { Routing } from '../routing/routing.js';
import { type DeathReason, queuesSinceLastRejection } from './dead-letters/death-history.js';
import type { DeadLetterFormat } from './dead-letters/format.js';
import type { Queue } from './queue/message-queue.js';
import type { Arrival } from './services.js';

export interface RoutedMessage {
  readonly message: Message;
  readonly queues: readonly Queue[];
}

/** A message that goes on from one queue to others. Only a plain dead letter or a trace can still be refused. */
interface PassedOn extends RoutedMessage {
  readonly kind: 'dead-letter' | 'promised-dead-letter' | 'forward' | 'trace';
  /** The bytes of a dead letter's copies, if room for them was found before it left its queue. */
  readonly reserved?: number;
}

/** The one way into a vhost's queues, for publishes, dead letters and transactions. */
export class Intake {
  /** Of the traces in `passedOn`, which the budget has not been charged for yet. */
  waitingTraceBytes = 0;

  /**
   * A dead letter, a forward or a trace waits here while another message is being enqueued. That
   * keeps `order` rising in every queue, and keeps a chain of overflows off the stack.
   */
  private readonly passedOn = new Deque<PassedOn>();
  private reservedBytes = 0;
  private isEnqueueing = false;
  private readonly placing = new Task(() => {
    if (this.vhost.isRunning) this.vhost.guard(() => this.placePassedOn());
  });
  /** While a transaction is applied: the queues that it has reached. */
  private held: Set<Queue> | undefined;
  private readonly isReplicated: boolean;

  constructor(
    private readonly vhost: Vhost,
    private lastOrder: number,
  ) {
    this.isReplicated = vhost.stores.durable.isReplicated;
  }

  get isInTransaction(): boolean {
    return this.held !== undefined;
  }

  /** Returns false if a queue refused the message. The others still have it. */
  publish(message: Message, queues: readonly Queue[], sender?: Sender): boolean {
    try {
      return this.admit(message, queues, sender);
    } finally {
      this.placePassedOn();
    }
  }

  /**
   * Whether the answer to a publish waits for the followers even if nothing is stored. A leader that has
   * been replaced may lack the binding by which the new one would store the message.
   */
  needsProof(message: Message, queues: readonly Queue[]): boolean {
    return this.isReplicated && (message.isPersistent || queues.length === 0);
  }

  /** Call for a publish that reached no queue. */
  countUnroutable(isReturned: boolean): void {
    const { traffic } = this.vhost;
    if (isReturned) traffic.returned++;
    else traffic.discarded.unroutable++;
  }

  stamp(message: Message): Message {
    message.order = ++this.lastOrder;
    message.enqueuedAt = this.vhost.context.clock.now();
    return message;
  }

  deadLetter(
    format: DeadLetterFormat,
    content: Content,
    reason: DeathReason,
    wasDurable: boolean,
    canBeHeld: boolean,
  ): boolean {
    const { discarded } = this.vhost.traffic;
    const { message, routed, queues, failure } = this.routeDeadLetter(format, content, reason, wasDurable);
    if (canBeHeld && ((failure && routed.length === 0) || this.wouldMultiplyOverLimit(queues))) return false;
    this.vhost.tracer?.deadLettered(format, message, queues);
    if (routed.length === 0) discarded.dead_letter_unroutable++;
    else if (queues.length === 0) discarded.dead_letter_cycle++;
    else
      this.passOn({
        message,
        queues,
        kind: 'dead-letter',
        reserved: canBeHeld ? message.size * queues.length : 0,
      });
    return true;
  }

  offerDeadLetter(
    format: DeadLetterFormat,
    content: Content,
    reason: DeathReason,
    wasDurable: boolean,
  ): Arrival {
    const { message, queues } = this.routeDeadLetter(format, content, reason, wasDurable);
    if (queues.length === 0) return 'unroutable';
    const willing = this.takersOf(queues, message.bodySize);
    if (willing.length === 0) return this.roomWatch(queues, message.bodySize);
    this.vhost.tracer?.deadLettered(format, message, willing);
    this.passOn({
      message,
      queues: willing,
      kind: 'promised-dead-letter',
      reserved: message.size * willing.length,
    });
    return 'taken';
  }

  /** Routes a message that a delayed exchange has kept. */
  forward(message: Message, exchange: Exchange): void {
    const queues = new Routing(message).queuesFrom(exchange, this.vhost.topology.findExchange);
    this.vhost.tracer?.forwarded(message, queues);
    if (queues.length === 0) this.countUnroutable(false);
    else this.passOn({ message, queues, kind: 'forward' });
  }

  /** A copy from the firehose is never placed at once, since the delivery that it tells of is still under way. */
  passOnTrace(message: Message, queues: readonly Queue[]): void {
    this.passedOn.push({ message, queues, kind: 'trace' });
    this.waitingTraceBytes += message.size;
    this.vhost.context.scheduler.schedule(this.placing);
  }

  /**
   * Applies a transaction as one commit, or throws and changes nothing. None of its messages is
   * delivered before the promise resolves, which is when that commit is durable.
   */
  transact(publishes: readonly RoutedMessage[], sender: Sender, settleDeliveries: () => void): Promise<void> {
    this.assertRoom(publishes);
    const held = new Set<Queue>();
    const heldAt = this.vhost.context.clock.now();
    this.held = held;
    try {
      // Dead letters come last, so that none takes the room that was checked for a publish.
      for (const { message, queues } of publishes) this.admit(message, queues, sender);
      settleDeliveries();
    } finally {
      this.placePassedOn();
      this.held = undefined;
      for (const callback of this.vhost.atEndOfTransaction) callback();
      this.vhost.atEndOfTransaction.clear();
    }
    return new Promise((resolve) => {
      this.vhost.commits.afterCommit(() => {
        resolve();
        for (const queue of held) queue.dispatcher.release(heldAt);
      });
    });
  }

  private admit(message: Message, queues: readonly Queue[], sender: Sender | undefined): boolean {
    this.vhost.tracer?.published(withoutBlindCopies(message, this.vhost.editor), queues, sender);
    this.vhost.traffic.published++;
    if (this.needsProof(message, queues)) this.vhost.stores.durable.requireProof();
    this.isEnqueueing = true;
    return this.enqueue(message, queues, false);
  }

  private enqueue(message: Message, queues: readonly Queue[], isPromised: boolean): boolean {
    this.stamp(message);
    return message.hasExtraKeys
      ? this.placeBlind(message, queues, isPromised)
      : this.place(message, queues, isPromised);
  }

  /** Only a delayed exchange gets the BCC header, since it has yet to route by it. */
  private placeBlind(message: Message, queues: readonly Queue[], isPromised: boolean): boolean {
    const shown = withoutBlindCopies(message, this.vhost.editor);
    const isDelayQueue = (queue: Queue): boolean => queue.settings.obeysExchangeDelay;
    this.place(message, queues.filter(isDelayQueue), isPromised);
    return this.place(
      shown,
      queues.filter((queue) => !isDelayQueue(queue)),
      isPromised,
    );
  }

  private place(message: Message, queues: readonly Queue[], isPromised: boolean): boolean {
    let isAccepted = true;
    for (let index = 0; index < queues.length; index++) {
      const queue = queues[index] as Queue;
      if (this.held) this.hold(this.held, queue, message.order);
      if (!queue.isDeleted && !queue.ingress.take(message, isPromised)) isAccepted = false;
    }
    return isAccepted;
  }

  private hold(held: Set<Queue>, queue: Queue, order: number): void {
    if (!held.has(queue)) queue.dispatcher.hold(order);
    held.add(queue);
  }

  private routeDeadLetter(
    format: DeadLetterFormat,
    content: Content,
    reason: DeathReason,
    wasDurable: boolean,
  ) {
    const { topology, context, editor, pace } = this.vhost;
    pace.count();
    const message = format.make(editor, content, reason, context.clock.wall()).republished(wasDurable);
    const parking = format.parksIn && parkingQueues(this.vhost, format.parksIn);
    if (parking) return { message, routed: parking, queues: parking };
    const exchange = topology.findExchange(format.exchange);
    const routing = new Routing(message);
    const routed = exchange ? routing.queuesFrom(exchange, topology.findExchange) : [];
    // It would go round such a queue for ever, with no client involved.
    const cycle = queuesSinceLastRejection(message);
    return {
      message,
      routed,
      queues: routed.filter((queue) => !cycle.has(queue.name)),
      failure: routing.failure,
    };
  }

  private roomWatch(queues: readonly Queue[], bodySize: number): () => boolean {
    const { topology } = this.vhost;
    const { version } = topology;
    return () => topology.version !== version || this.takersOf(queues, bodySize).length > 0;
  }

  /** Those with room for a promised dead letter, or none if its copies would be too many. */
  private takersOf(queues: readonly Queue[], bodySize: number): Queue[] {
    const willing = queues.filter((queue) => !queue.ingress.wouldRefuse(bodySize));
    return this.wouldMultiplyOverLimit(willing) ? [] : willing;
  }

  private wouldMultiplyOverLimit(queues: readonly Queue[]): boolean {
    return queues.length > 1 && this.vhost.gate.wouldBeFarOver(this.reservedBytes);
  }

  private passOn(passed: PassedOn): void {
    this.passedOn.push(passed);
    this.reservedBytes += passed.reserved ?? 0;
    if (!this.isEnqueueing) this.placePassedOn();
  }

  private placePassedOn(): void {
    const { traffic } = this.vhost;
    this.isEnqueueing = true;
    for (let next = this.passedOn.shift(); next; next = this.passedOn.shift()) {
      const { message, queues, kind, reserved = 0 } = next;
      this.reservedBytes -= reserved;
      if (kind === 'trace') this.waitingTraceBytes -= message.size;
      if (kind === 'dead-letter' && reserved === 0 && this.wouldMultiplyOverLimit(queues)) {
        traffic.discarded.dead_letter_over_limit++;
        this.vhost.tracer?.dropped(message);
      } else {
        if (kind === 'dead-letter' || kind === 'promised-dead-letter') traffic.deadLettered++;
        this.enqueue(message, queues, kind === 'promised-dead-letter' || kind === 'forward');
      }
    }
    this.isEnqueueing = false;
  }

  private assertRoom(publishes: readonly RoutedMessage[]): void {
    const now = this.vhost.context.clock.now();
    const added = new Map<Queue, { count: number; bytes: number; ids: Set<string> }>();
    for (const { message, queues } of publishes) {
      for (const queue of queues) {
        if (!queue.ingress.refusesOverflow) continue;
        const total = added.get(queue) ?? { count: 0, bytes: 0, ids: new Set() };
        const id = queue.ingress.deduplicationIdOf(message);
        if (id !== undefined && (total.ids.has(id) || queue.seenIds?.has(id, now))) continue;
        if (id !== undefined) total.ids.add(id);
        total.count++;
        total.bytes += message.bodySize;
        added.set(queue, total);
        if (!queue.ingress.wouldOverflow(total.count, total.bytes)) continue;
        throw preconditionFailed(
          `transaction not applied: ${describe('queue', queue.name, this.vhost.name)} is full`,
        );
      }
    }
  }
}
