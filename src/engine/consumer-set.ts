import type { Consumer } from './port/consumer.js';
import type { Member } from './stream/member.js';

/** A consumer's place in its queue. */
export class Subscription {
  /** The ring of its priority while it may have room. */
  ring: Ring | undefined = undefined;
  /** In a stream. */
  member: Member | undefined = undefined;
  previous: Subscription = this;
  next: Subscription = this;

  constructor(readonly consumer: Consumer) {}
}

/** The consumers of one priority that may have room, taking turns. */
class Ring {
  turn: Subscription | undefined = undefined;

  constructor(readonly priority: number) {}

  addLast(subscription: Subscription): void {
    const first = this.turn ?? subscription;
    const last = this.turn?.previous ?? subscription;
    subscription.ring = this;
    subscription.next = first;
    subscription.previous = last;
    last.next = first.previous = subscription;
    this.turn = first;
  }

  remove(subscription: Subscription): void {
    const { previous, next } = subscription;
    previous.next = next;
    next.previous = previous;
    subscription.ring = undefined;
    if (this.turn === subscription) this.turn = next === subscription ? undefined : next;
  }
}

/** Decides who gets a queue's next message. A consumer without room costs nothing until it is resumed. */
export class ConsumerSet {
  /** In order of arrival. */
  private readonly all = new Set<Subscription>();
  /** Highest priority first. */
  private rings: Ring[] = [];

  constructor(private readonly isSingleActive: boolean) {}

  get size(): number {
    return this.all.size;
  }

  get hasExclusive(): boolean {
    return this.oldest?.consumer.isExclusive === true;
  }

  add(consumer: Consumer): Subscription {
    const subscription = new Subscription(consumer);
    this.all.add(subscription);
    this.resume(subscription);
    return subscription;
  }

  /** Tells whether the subscription was there. */
  remove(subscription: Subscription): boolean {
    if (!this.all.delete(subscription)) return false;
    subscription.ring?.remove(subscription);
    this.rings = this.rings.filter((ring) => ring.turn);
    const successor = this.isSingleActive ? this.oldest : undefined;
    if (successor) this.resume(successor);
    return true;
  }

  list(): Consumer[] {
    return Array.from(this.all, ({ consumer }) => consumer);
  }

  removeAll(): Consumer[] {
    const consumers = this.list();
    this.all.clear();
    this.rings = [];
    return consumers;
  }

  /** Tells whether the consumer had been left alone and now takes turns again. */
  resume(subscription: Subscription): boolean {
    if (subscription.ring || !this.all.has(subscription)) return false;
    if (!this.isActive(subscription)) return false;
    this.ringFor(subscription.consumer.priority).addLast(subscription);
    return true;
  }

  isActive(subscription: Subscription): boolean {
    return !this.isSingleActive || subscription === this.oldest;
  }

  /** Whose turn it is. The turn passes on only with `passTurn`. */
  nextWithRoom(): Subscription | undefined {
    const { rings } = this;
    for (let index = 0; index < rings.length; index++) {
      const ring = rings[index] as Ring;
      for (let candidate = ring.turn; candidate; candidate = ring.turn) {
        if (candidate.consumer.hasRoom()) return candidate;
        ring.remove(candidate);
      }
    }
    return undefined;
  }

  passTurn(subscription: Subscription): void {
    if (subscription.ring) subscription.ring.turn = subscription.next;
  }

  private get oldest(): Subscription | undefined {
    return this.all.values().next().value;
  }

  private ringFor(priority: number): Ring {
    let ring = this.rings.find((candidate) => candidate.priority === priority);
    if (!ring) {
      ring = new Ring(priority);
      this.rings.push(ring);
      this.rings.sort((a, b) => b.priority - a.priority);
    }
    return ring;
  }
}
