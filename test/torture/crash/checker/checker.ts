import { numberedBody } from '../../../support/numbered.js';
import { QUEUES } from '../topology.js';
import { type Copy, describe, isDuplicate, isOwed, mayBeDead, needsRedeliveredFlag } from './copy.js';
import type { Delivery, Outcome, Publish, Transaction, Violation } from './facts.js';
import { Order } from './order.js';

/**
 * Compares what clients were told with what they later get. It assumes that a queue has one publishing
 * channel and one consumer in each life of the broker. Clients tell it what they send before sending.
 */
export class Checker {
  readonly violations: Violation[] = [];
  readonly counts = { confirmed: 0, transactions: 0, purges: 0, deliveries: 0, deadLetters: 0, recovered: 0 };

  private life = 1;
  /** The latest life that began with no handover, and so with no transient message. */
  private freshLife = 1;
  private lastId = 0;
  private order = new Order(false);
  private readonly copies = new Map<number, Copy[]>();
  private queueBeingPurged: string | undefined;
  private readonly lastByLevel = new Map<string, Copy>();

  /** Returns the id of the message. */
  publishing(publish: Publish, madeBy?: Transaction): number {
    const id = ++this.lastId;
    const copies = publish.queues.map((home) => {
      const copy: Copy = { id, home, publish, life: this.life, isPromised: false, wasDeliveredAtHome: false };
      if (home === this.queueBeingPurged) copy.purged = 'maybe';
      if (madeBy) copy.madeBy = madeBy;
      else if (!publish.mayExpire) {
        const level = `${home} ${publish.priority}`;
        copy.ahead = this.lastByLevel.get(level);
        this.lastByLevel.set(level, copy);
      }
      return copy;
    });
    this.copies.set(id, copies);
    return id;
  }

  confirmed(id: number): void {
    this.counts.confirmed++;
    for (const copy of this.copies.get(id) ?? []) copy.isPromised = true;
  }

  settling(queue: string, id: number, outcome: Outcome): void {
    const last = this.find(queue, id)?.last;
    if (last) last.outcome = outcome;
  }

  /** For a queue with no consumer. Returns the function to call when the broker has answered. */
  purging(queue: string): () => void {
    const copies = [...this.copies.keys()].flatMap((id) => this.find(queue, id) ?? []);
    const enqueued = copies.filter((copy) => copy.isPromised || copy.life < this.life);
    for (const copy of copies) copy.purged ??= 'maybe';
    this.queueBeingPurged = queue;
    return () => {
      this.counts.purges++;
      this.queueBeingPurged = undefined;
      for (const copy of enqueued) copy.purged = 'yes';
    };
  }

  /** Begins a transaction that acks these deliveries. */
  transacting(queue: string, ids: readonly number[]): Transaction {
    const transaction: Transaction = { state: 'open' };
    for (const id of ids) {
      const copy = this.find(queue, id);
      if (copy) copy.takenBy = transaction;
    }
    return transaction;
  }

  committing(transaction: Transaction): void {
    transaction.state = 'in-doubt';
  }

  committed(transaction: Transaction): void {
    this.counts.transactions++;
    transaction.state = 'committed';
  }

  delivered(delivery: Delivery): void {
    const { queue, id } = delivery;
    const copy = this.find(queue, id);
    this.counts.deliveries++;
    if (!copy) {
      const detail = `message ${id} came from ${queue}, but was never sent there or was drained by an audit`;
      this.violations.push({ kind: 'unexpected', detail });
      return;
    }
    this.checkMessage(copy, delivery);
    this.checkOrder(copy, queue);
    this.checkTransactions(copy);

    if (queue === copy.home) copy.wasDeliveredAtHome = true;
    else this.counts.deadLetters++;
    if (copy.life < this.life) {
      copy.isPromised = true;
      if (copy.last?.life !== this.life) this.counts.recovered++;
    }
    copy.last = { queue, life: this.life };
  }

  /** Call once the clients of the last life have heard all that they will. */
  restarted(mayBeHandedOver = false): void {
    this.life++;
    if (!mayBeHandedOver) this.freshLife = this.life;
    this.queueBeingPurged = undefined;
    this.order = new Order(false);
    this.lastByLevel.clear();
  }

  /** An audit comes first in a life. It takes and acks every message while nothing is published. */
  auditing(): void {
    this.order = new Order(true);
  }

  /** Its acks are durable, so no message from before may be seen again. */
  audited(): void {
    for (const copies of this.copies.values()) {
      for (const copy of copies.filter(isOwed)) {
        this.report(copy.madeBy || copy.takenBy ? 'partial-transaction' : 'lost', copy, 'is in no queue');
      }
    }
    this.copies.clear();
    this.order = new Order(false);
  }

  private checkMessage(copy: Copy, { queue, body, isRedelivered }: Delivery): void {
    const { life } = this;
    if (!body.equals(numberedBody(copy.id, copy.publish.size)))
      this.report('changed', copy, 'has another body');
    if (!copy.publish.isPersistent && copy.life < this.freshLife)
      this.report('unexpected', copy, 'outlived its broker');
    if (copy.purged === 'yes') this.report('unexpected', copy, 'came after its purge');
    if (isDuplicate(copy, queue, life)) this.report('duplicate', copy, `also came from ${queue}`);
    else if (queue !== copy.home && !mayBeDead(copy)) this.report('unexpected', copy, 'died for no reason');
    else if (!isRedelivered && needsRedeliveredFlag(copy, queue, life)) {
      this.report('not-flagged', copy, `came from ${queue} again as new`);
    }
  }

  private checkOrder(copy: Copy, queue: string): void {
    const wasRequeued = copy.last?.life === this.life && copy.last.queue === queue;
    if (wasRequeued || QUEUES[queue]?.isUnordered) return;
    const fault = this.order.next(queue, copy.publish.priority, copy.id);
    if (fault) this.report('order', copy, fault);
    // No audit can miss a transient message, so this is what finds one that a running broker drops.
    if (copy.life === this.life && copy.ahead && !copy.ahead.last) {
      this.report('order', copy.ahead, `was passed over for message ${copy.id}`);
    }
  }

  private checkTransactions(copy: Copy): void {
    const { madeBy, takenBy } = copy;
    // Leveret delivers a transaction's messages only once it is durable.
    if (madeBy?.state === 'in-doubt') madeBy.state = 'committed';
    if (madeBy?.state === 'open') this.report('partial-transaction', copy, 'came without its transaction');
    if (takenBy?.state === 'in-doubt') takenBy.state = 'open';
    if (takenBy?.state === 'committed')
      this.report('partial-transaction', copy, 'came after its ack committed');
  }

  private find(queue: string, id: number): Copy | undefined {
    const home = QUEUES[queue]?.source ?? queue;
    return this.copies.get(id)?.find((copy) => copy.home === home);
  }

  private report(kind: Violation['kind'], copy: Copy, fault: string): void {
    this.violations.push({ kind, detail: `in life ${this.life}, ${describe(copy)} ${fault}` });
  }
}
