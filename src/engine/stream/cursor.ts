import { PositionSet } from '../../storage/tracks/position-set.js';
import type { ReadAhead } from '../../storage/tracks/read-ahead.js';
import type { Track } from '../../storage/tracks/track.js';
import type { ConsumerSlot } from '../consumer-set.js';
import type { Consumer } from '../port/consumer.js';
import type { Partition } from './partition.js';
import type { RunQueue } from './run-queue.js';

export const NO_OFFSET = -1;

/** What is stored of a cursor that has finished offsets beyond its position. */
export interface CursorProgress {
  next: number;
  /** As `PositionSet.runs` gives them. */
  unfinished: number[];
  /** The cursor's `returnCounts`, under their stored name. */
  tallies: [offset: number, counts: number][];
}

/** A stream's consumer. One that names no group is alone in one that is not stored. */
export interface Member {
  readonly consumer: Consumer;
  /** Its place among those that take turns in a shared group. */
  readonly turn: ConsumerSlot;
  readonly runQueue: RunQueue<Cursor>;
}

/** How far one group has come in one partition. */
export class Cursor {
  /** Who is to read the partition, in a group that is not shared. */
  owner: Member | undefined = undefined;
  /** The member that got the latest delivery, and how many deliveries are unsettled. */
  lastReader: Member | undefined = undefined;
  outCount = 0;
  /** The position that is stored, or will be by the next commit. */
  savedPosition: number;
  /** Messages that retention dropped before the group had them. */
  missed = 0;
  isListed = false;
  readAhead: ReadAhead | undefined = undefined;
  /** By offset, for messages that were requeued. They are packed as in return-counts.ts. */
  returnCounts: Map<number, number> | undefined = undefined;

  /** The group's copies that are ready to be delivered: back from a retry, or from parking. */
  copies: Track | undefined = undefined;
  /** The offsets that the group has copied for a retry. Its position cannot pass them. */
  readonly copied = new PositionSet();
  /** For deliveries that were out when retention dropped their offsets: the positions of their copies. */
  rescued: Map<number, number> | undefined = undefined;

  /** Offsets that were delivered and are neither settled nor copied. Those in `again` were requeued. */
  private unfinished = new PositionSet();
  private again = new PositionSet();

  /**
   * @param deliveredBelow lower offsets were delivered before this start
   * @param doubtfulBelow and after a crash these may have been
   */
  constructor(
    readonly partition: Partition,
    public next: number,
    public deliveredBelow = 0,
    private doubtfulBelow = 0,
  ) {
    this.savedPosition = next;
  }

  /** The first offset that is not finished. */
  get position(): number {
    return Math.min(this.unfinished.smallest, this.copied.smallest, this.next);
  }

  get progress(): CursorProgress | undefined {
    const { next, unfinished, returnCounts } = this;
    return next === this.position
      ? undefined
      : { next, unfinished: unfinished.runs(), tallies: [...(returnCounts ?? [])] };
  }

  /** At start-up. What was not finished is delivered again. */
  restore({ next, unfinished, tallies }: CursorProgress): void {
    this.next = Math.min(next, this.partition.track.tail);
    if (tallies.length > 0) this.returnCounts = new Map(tallies);
    for (let index = 0; index < unfinished.length; index += 2) {
      const [from = 0, to = 0] = unfinished.slice(index, index + 2);
      for (const set of [this.unfinished, this.again]) set.addRange(from, Math.min(to, this.next));
    }
  }

  /** Forgets all deliveries. None may be out. */
  moveTo(offset: number): void {
    this.next = offset;
    this.unfinished = new PositionSet();
    this.again = new PositionSet();
    this.returnCounts = undefined;
    this.deliveredBelow = this.doubtfulBelow = 0;
  }

  /** Its new owner waits for the old one's deliveries. */
  get isHandingOver(): boolean {
    return this.outCount > 0 && this.owner !== undefined && this.lastReader !== this.owner;
  }

  get lag(): number {
    return Math.max(this.partition.end - Math.max(this.position, this.partition.first), 0);
  }

  /** The offset to deliver next, or `NO_OFFSET`. */
  peek(takesNew: boolean): number {
    this.passGap();
    if (this.again.size > 0) return this.again.smallest;
    return takesNew && this.next < this.partition.end ? this.next : NO_OFFSET;
  }

  passGap(): void {
    const { again } = this;
    const { track } = this.partition;
    for (; again.size > 0 && !track.isReady(again.smallest); this.missed++) this.giveUp(again.smallest);
    const live = track.nextReady(this.next);
    if (live === this.next) return;
    this.missed += live - this.next;
    this.next = live;
  }

  /** The first offset from this one on that was delivered and may be needed again, or infinity. */
  unfinishedFrom(offset: number): number {
    return this.unfinished.firstFrom(offset);
  }

  /** Forgets an unfinished offset, because retention drops it. Tells whether a consumer has it now. */
  giveUp(offset: number): boolean {
    const isOut = !this.again.has(offset);
    if (!isOut) this.again.delete(offset);
    this.finish(offset);
    return isOut;
  }

  /** If a copy has taken the place of this delivery, gives its position, once. */
  takeRescued(track: Track, offset: number): number | undefined {
    const position = track === this.partition.track ? this.rescued?.get(offset) : undefined;
    if (position !== undefined) this.rescued?.delete(offset);
    return position;
  }

  wasDelivered(offset: number): boolean {
    return offset < this.next || offset < this.deliveredBelow || offset < this.doubtfulBelow;
  }

  /** For what `peek` gave. It stays unfinished. */
  take(offset: number): void {
    if (offset < this.next) this.again.delete(offset);
    else this.unfinished.add(this.next++);
  }

  putBack(offset: number): void {
    this.again.add(offset);
  }

  finish(offset: number): void {
    this.unfinished.delete(offset);
    this.returnCounts?.delete(offset);
  }
}
