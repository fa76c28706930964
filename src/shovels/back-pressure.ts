import { setTimeout as sleep } from 'node:timers/promises';
import type { Destination } from './destination.js';
import type { Item } from './relay.js';

const WAIT_MS = { first: 5, longest: 2000 };
/** How long an empty queue has to nack a message before it is parked, by what the queue has done with others of its size. */
const PATIENCE_MS = { parked: 0, unknown: 2000, taken: 60_000 };
/** RabbitMQ may take a message that is sent behind a nacked one. So for this long after a nack, each is sent alone. */
const SINGLY_MS = 30_000;

/** Waits for room in a shovel's one destination queue, and tells a full queue from a message that can never fit. */
export class BackPressure {
  /** The first message that the queue has refused, until it is taken or parked. */
  head: Item | undefined;
  private waitMs = WAIT_MS.first;
  private emptySince: number | undefined;
  private singlyUntil = 0;
  private largestTaken = -1;
  private smallestParked = Number.POSITIVE_INFINITY;

  get wantsSingles(): boolean {
    return this.singlyUntil > 0 && performance.now() < this.singlyUntil;
  }

  taken(item: Item): void {
    const size = item.parcel.body.length;
    this.largestTaken = Math.max(this.largestTaken, size);
    if (size >= this.smallestParked) this.smallestParked = Number.POSITIVE_INFINITY;
    this.forget(item);
  }

  forget(item: Item): void {
    if (item === this.head) this.head = undefined;
  }

  /** Notes a refusal, and tells whether the message is worth another try. */
  refused(item: Item, { stopsAtNack }: Destination): boolean {
    if (item !== this.head) {
      this.waitMs = WAIT_MS.first;
      this.emptySince = undefined;
    }
    this.head = item;
    // Leveret tells by itself when a message can never fit.
    if (stopsAtNack) return true;
    const now = performance.now();
    const size = item.parcel.body.length;
    this.singlyUntil = now + SINGLY_MS;
    if (this.emptySince === undefined || now - this.emptySince < this.patienceFor(size)) return true;
    this.smallestParked = Math.min(this.smallestParked, size);
    return false;
  }

  /** Also declares the queue again if it has gone. */
  async wait(destination: Destination): Promise<void> {
    await destination.at(sleep(this.waitMs, undefined, { ref: false }));
    this.waitMs = Math.min(this.waitMs * 2, WAIT_MS.longest);
    const { messageCount } = await destination.ensureQueue();
    this.emptySince = messageCount > 0 ? undefined : (this.emptySince ?? performance.now());
  }

  private patienceFor(size: number): number {
    if (size <= this.largestTaken && size < this.smallestParked) return PATIENCE_MS.taken;
    return size >= this.smallestParked && this.largestTaken >= 0 ? PATIENCE_MS.parked : PATIENCE_MS.unknown;
  }
}
