import { setTimeout as sleep } from 'node:timers/promises';
import type { Destination } from './destination.js';
import type { Pending } from './pending-messages.js';

const WAIT_MS = { first: 5, longest: 2000 };
/** How long an empty queue must go on nacking a message before it is parked. It depends on whether others of that size were parked or taken. */
const PARK_AFTER_MS = { parked: 0, unknown: 2000, taken: 60_000 };
/** RabbitMQ may take a message that is sent behind a nacked one. So for this long after a nack, each is sent alone. */
const ONE_AT_A_TIME_MS = 30_000;

/** Waits for room in a shovel's one destination queue, and tells a full queue from a message that can never fit. */
export class BackPressure {
  /** The first message that the queue has refused, until it is taken or parked. */
  head: Pending | undefined;
  private waitMs = WAIT_MS.first;
  private emptySince: number | undefined;
  private oneAtATimeUntil = 0;
  private largestTaken = -1;
  private smallestParked = Number.POSITIVE_INFINITY;

  get sendsOneAtATime(): boolean {
    return this.oneAtATimeUntil > 0 && performance.now() < this.oneAtATimeUntil;
  }

  taken(item: Pending): void {
    const size = item.outgoing.body.length;
    this.largestTaken = Math.max(this.largestTaken, size);
    if (size >= this.smallestParked) this.smallestParked = Number.POSITIVE_INFINITY;
    this.forget(item);
  }

  forget(item: Pending): void {
    if (item === this.head) this.head = undefined;
  }

  refused(item: Pending, { stopsAtNack }: Destination): 'retry' | 'park' {
    if (item !== this.head) {
      this.waitMs = WAIT_MS.first;
      this.emptySince = undefined;
    }
    this.head = item;
    // Leveret tells by itself when a message can never fit.
    if (stopsAtNack) return 'retry';
    const now = performance.now();
    const size = item.outgoing.body.length;
    this.oneAtATimeUntil = now + ONE_AT_A_TIME_MS;
    if (this.emptySince === undefined || now - this.emptySince < this.parkAfterMs(size)) return 'retry';
    this.smallestParked = Math.min(this.smallestParked, size);
    return 'park';
  }

  /** Also declares the queue again if it has gone. */
  async wait(destination: Destination): Promise<void> {
    await destination.link.waitFor(sleep(this.waitMs, undefined, { ref: false }));
    this.waitMs = Math.min(this.waitMs * 2, WAIT_MS.longest);
    const { messageCount } = await destination.ensureQueue();
    this.emptySince = messageCount > 0 ? undefined : (this.emptySince ?? performance.now());
  }

  private parkAfterMs(size: number): number {
    if (size <= this.largestTaken && size < this.smallestParked) return PARK_AFTER_MS.taken;
    return size >= this.smallestParked && this.largestTaken >= 0
      ? PARK_AFTER_MS.parked
      : PARK_AFTER_MS.unknown;
  }
}
