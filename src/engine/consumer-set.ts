import type { Consumer } from './port/consumer.js';

/** A consumer's place in the order of turns. */
export class ConsumerSlot {
  /** The ring of its priority while it may have room. */
  ring: Ring | undefined = undefined;
  previous: ConsumerSlot = this;
  next: ConsumerSlot = this;

  constructor(readonly consumer: Consumer) {}
}

/** The consumers of one priority that may have room, taking turns. */
class Ring {
  turn: ConsumerSlot | undefined = undefined;

  constructor(readonly priority: number) {}

  addLast(slot: ConsumerSlot): void {
    const first = this.turn ?? slot;
    const last = this.turn?.previous ?? slot;
    slot.ring = this;
    slot.next = first;
    slot.previous = last;
    last.next = first.previous = slot;
    this.turn = first;
  }

  remove(slot: ConsumerSlot): void {
    const { previous, next } = slot;
    previous.next = next;
    next.previous = previous;
    slot.ring = undefined;
    if (this.turn === slot) this.turn = next === slot ? undefined : next;
  }
}

/** Decides who gets a queue's next message. A consumer without room costs nothing until it is resumed. */
export class ConsumerSet {
  /** In order of arrival. */
  private readonly all = new Set<ConsumerSlot>();
  /** Highest priority first. */
  private rings: Ring[] = [];

  constructor(private readonly isSingleActive: boolean) {}

  get size(): number {
    return this.all.size;
  }

  get hasExclusive(): boolean {
    return this.oldest?.consumer.isExclusive === true;
  }

  add(consumer: Consumer): ConsumerSlot {
    const slot = new ConsumerSlot(consumer);
    this.all.add(slot);
    this.resume(slot);
    return slot;
  }

  /** Tells whether the consumer was there. */
  remove(slot: ConsumerSlot): boolean {
    if (!this.all.delete(slot)) return false;
    slot.ring?.remove(slot);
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
  resume(slot: ConsumerSlot): boolean {
    if (slot.ring || !this.all.has(slot)) return false;
    if (!this.isActive(slot)) return false;
    this.ringFor(slot.consumer.priority).addLast(slot);
    return true;
  }

  isActive(slot: ConsumerSlot): boolean {
    return !this.isSingleActive || slot === this.oldest;
  }

  /** Whose turn it is. The turn passes on only with `passTurn`. */
  nextWithRoom(): ConsumerSlot | undefined {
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

  passTurn(slot: ConsumerSlot): void {
    if (slot.ring) slot.ring.turn = slot.next;
  }

  private get oldest(): ConsumerSlot | undefined {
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
