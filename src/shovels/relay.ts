import { Deque } from '../base/deque.js';
import { messageOf } from '../base/errors.js';
import type { Parcel } from './parcel.js';

const BYTES_PER_MESSAGE = 512;
const PARK_AGAIN_MS = 1000;

/** A delivery in hand. */
export interface Item {
  readonly tag: number;
  /** As it came. */
  readonly delivery: Parcel;
  /** As it is to be published. */
  parcel: Parcel;
  isAcked: boolean;
  /** It is confirmed or parked. */
  isSafe: boolean;
}

export interface RelayEnds {
  /** The source may let go of this delivery, or with `isUpTo` of all up to it. */
  ack(tag: number, isUpTo: boolean): void;
  holdSource(isHeld: boolean): void;
  /** Throws if there is no room. */
  park(delivery: Parcel, reason: string): Promise<void>;
  /** @param passed the latest delivery that has no unsafe one before it, if that has changed */
  onSafe(count: number, passed: Parcel | undefined): void;
  onFailure(error: unknown): void;
}

/** Keeps each delivery until it is confirmed by the destination or parked, and then acks it at the source. */
export class Relay {
  /** Those that are not safe yet. */
  pending = 0;
  /** Those that are parked, and wait for the disk. */
  readonly syncing = new Set<Item>();
  /** Why messages cannot be parked, while that is so. */
  parkingProblem: string | undefined;
  private readonly inHand = new Deque<Item>();
  private readonly newlySafe: Item[] = [];
  private readonly toPark = new Deque<{ item: Item; reason: string }>();
  private timer: NodeJS.Timeout | undefined;
  private bytes = 0;
  private isStopped = false;

  /** @param mostBytes with more in hand the source is not read, since a prefetch counts messages of any size */
  constructor(
    private readonly ends: RelayEnds,
    private readonly mostBytes: number,
  ) {}

  get isFull(): boolean {
    return this.bytes > this.mostBytes;
  }

  take(tag: number, delivery: Parcel, isAcked: boolean): Item {
    const item = { tag, delivery, parcel: delivery, isAcked, isSafe: false };
    this.inHand.push(item);
    this.pending++;
    this.bytes += sizeOf(delivery);
    if (this.isFull) this.ends.holdSource(true);
    return item;
  }

  /** Call `flush` after a run of these. */
  markSafe(item: Item): void {
    item.isSafe = true;
    this.pending--;
    this.newlySafe.push(item);
  }

  flush(): void {
    const { inHand, ends } = this;
    const safe = this.newlySafe.splice(0);
    if (this.isStopped) return;
    let passed: Item | undefined;
    let upTo = 0;
    while (inHand.first()?.isSafe) {
      passed = inHand.shift() as Item;
      this.bytes -= sizeOf(passed.delivery);
      if (!passed.isAcked) upTo = passed.tag;
    }
    if (upTo > 0) ends.ack(upTo, true);
    for (const item of safe) {
      if (!item.isAcked && item.tag > upTo) ends.ack(item.tag, false);
      item.isAcked = true;
    }
    if (!this.isFull) ends.holdSource(false);
    ends.onSafe(safe.length, passed?.delivery);
  }

  park(item: Item, reason: string): void {
    this.toPark.push({ item, reason });
    if (!this.timer) this.parkWaiting();
  }

  /** Gives the deliveries that are not safe, and that the source no longer has. */
  stop(): Parcel[] {
    const orphans = [];
    this.isStopped = true;
    clearTimeout(this.timer);
    for (let item = this.inHand.shift(); item; item = this.inHand.shift())
      if (item.isAcked && !item.isSafe && !this.syncing.has(item)) orphans.push(item.delivery);
    return orphans;
  }

  private parkWaiting(): void {
    this.timer = this.parkingProblem = undefined;
    for (let next = this.toPark.first(); next && !this.isStopped; next = this.toPark.first()) {
      const { item, reason } = next;
      try {
        this.awaitSync(item, this.ends.park(item.delivery, reason));
        this.toPark.shift();
      } catch (error) {
        this.parkingProblem = `a message cannot be parked, since ${messageOf(error)}; it was refused: ${reason}`;
        this.timer = setTimeout(() => this.parkWaiting(), PARK_AGAIN_MS);
        return;
      }
    }
  }

  private awaitSync(item: Item, synced: Promise<void>): void {
    this.syncing.add(item);
    synced
      .then(() => {
        this.syncing.delete(item);
        this.markSafe(item);
        this.flush();
      })
      .catch(this.ends.onFailure);
  }
}

function sizeOf({ properties, body }: Parcel): number {
  return properties.length + body.length + BYTES_PER_MESSAGE;
}
