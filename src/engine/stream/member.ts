import { Deque } from '../../base/deque.js';
import type { Subscription } from '../consumer-set.js';
import type { Consumer } from '../port/consumer.js';
import type { Cursor } from './cursor.js';
import type { ReaderGroup } from './reader-group.js';

/** A stream's consumer. One that names no group is alone in one that is not stored. */
export interface Member {
  readonly consumer: Consumer;
  readonly group: ReaderGroup;
  /** Its place among those that take turns in a shared group. */
  readonly turn: Subscription;
  readonly runQueue: RunQueue;
}

/** As the dispatcher counts work: about a block, for messages of a KiB. */
const WORK_PER_PARTITION = 64;

/** The partitions that may have a message for one member, or for a shared group, taking turns. */
export class RunQueue {
  isLoading = false;
  isDue = false;
  private cursors = new Deque<Cursor>();
  private spent = 0;

  get first(): Cursor | undefined {
    return this.cursors.first();
  }

  add(cursor: Cursor): void {
    if (!cursor.isListed) this.cursors.push(cursor);
    cursor.isListed = true;
  }

  removeFirst(): Cursor {
    const cursor = this.cursors.shift() as Cursor;
    cursor.isListed = false;
    this.spent = 0;
    return cursor;
  }

  /** Sends the first to the back once it has had its share. */
  spend(work: number): void {
    this.spent += work;
    if (this.spent >= WORK_PER_PARTITION) this.add(this.removeFirst());
  }

  clear(): void {
    this.cursors = new Deque();
  }
}

/** Gives each member an even share, and moves as few partitions as that allows. */
export function shareOut(cursors: readonly Cursor[], members: Iterable<Member>): void {
  const owned = new Map(Array.from(members, (member) => [member, [] as Cursor[]]));
  const unowned: Cursor[] = [];
  for (const cursor of cursors) ((cursor.owner && owned.get(cursor.owner)) ?? unowned).push(cursor);
  for (const cursor of unowned) cursor.owner = undefined;

  // The larger shares go to those that have most already.
  const shares = [...owned]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([member, kept], rank) => ({ member, kept, size: Math.ceil((cursors.length - rank) / owned.size) }));
  for (const { kept, size } of shares) unowned.push(...kept.splice(Math.max(size, 0)));
  for (const { member, kept, size } of shares)
    for (const cursor of unowned.splice(0, Math.max(size - kept.length, 0))) cursor.owner = member;
}
