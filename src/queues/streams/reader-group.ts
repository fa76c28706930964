import { Alarm } from '../../base/alarm.js';
import { guarded } from '../../storage/storage-context.js';
import type { Track } from '../../storage/tracks/track.js';
import type { Consumer, Settler } from '../consumer.js';
import { ConsumerSet } from '../consumer-set.js';
import type { QueueHost } from '../queue-host.js';
import { AT_ONCE, EXHAUSTED, type Requeue, tallyAfter } from '../retry-plan.js';
import { Cursor } from './cursor.js';
import { GroupFeeder } from './group-feeder.js';
import { GroupRetries } from './group-retries.js';
import { type Member, Rota, shareOut } from './member.js';
import type { Partition } from './partition.js';
import { assertSameTerms, type Reading } from './reading.js';
import type { Start } from './start.js';
import type { Stream } from './stream.js';

/** A crash makes a group read again what it has finished within this time. */
const SAVE_AFTER_MS = 50;
const LOG_GAPS_EVERY_MS = 10_000;

/** A group as it is stored, with an entry for each partition. */
export interface GroupState {
  positions: number[];
  deliveredBelow: number[];
  skipped: number;
  parked: number;
  missed: number;
}

/** Consumers that share one position in each partition of a stream. */
export class ReaderGroup implements Settler {
  readonly members = new Set<Member>();
  readonly turns = new ConsumerSet(false);
  readonly counts = { skipped: 0, parked: 0, missed: 0 };
  /** What its present or last members asked for. */
  reading: Reading | undefined = undefined;
  retries: GroupRetries | undefined = undefined;

  private readonly byTrack = new Map<Track, Cursor>();
  private readonly feeder: GroupFeeder;
  private readonly saving: Alarm;
  private gapLoggedAt = 0;
  private isStopped = false;

  /** @param name nothing for a consumer on its own */
  constructor(
    readonly stream: Stream,
    readonly name: string | undefined,
    readonly cursors: Cursor[],
    private readonly host: QueueHost,
  ) {
    for (const cursor of cursors) this.byTrack.set(cursor.partition.track, cursor);
    this.feeder = new GroupFeeder(this, host);
    this.saving = new Alarm(host.context.clock, guarded(host.context, this.save));
  }

  /** It has members, or former ones still have deliveries. */
  get isInUse(): boolean {
    return this.members.size > 0 || this.cursors.some(({ outCount }) => outCount > 0);
  }

  join(consumer: Consumer, reading: Reading): Member {
    if (this.reading && this.members.size > 0) assertSameTerms(reading, this.reading);
    const member = { consumer, group: this, turn: this.turns.add(consumer), rota: new Rota() };
    this.reading = reading;
    this.members.add(member);
    this.rebalance();
    return member;
  }

  leave(member: Member): void {
    this.members.delete(member);
    this.turns.remove(member.turn);
    member.rota.clear();
    if (this.name === undefined || (this.members.size === 0 && this.reading?.deletesGroup))
      this.stream.remove(this);
    else this.rebalance();
    if (this.members.size === 0) this.save();
  }

  /** The member has room again. */
  resume(member: Member): void {
    this.turns.resume(member.turn);
    this.feeder.resume(member);
  }

  isActive(member: Member): boolean {
    return this.reading?.isShared === true || this.cursors.some(({ owner }) => owner === member);
  }

  /** These partitions may have more for it. By default, all. */
  wake(partitions?: readonly Partition[]): void {
    if (this.members.size === 0) return;
    if (!partitions) this.feeder.offerAll();
    for (const { track } of partitions ?? []) {
      const cursor = this.byTrack.get(track);
      if (cursor) this.feeder.offer(cursor);
    }
  }

  /** The stream has new partitions. */
  addPartitions(partitions: readonly Partition[]): void {
    for (const partition of partitions) this.place(new Cursor(partition, 0), this.cursors.length);
    this.rebalance();
  }

  putBack(cursor: Cursor, offset: number): void {
    cursor.putBack(offset);
    this.feeder.offer(cursor);
  }

  acknowledge(track: Track, offset: number): void {
    this.stream.queue.countAcknowledged();
    this.finish(this.takeBack(track), offset);
  }

  discard(track: Track, offset: number): void {
    this.counts.skipped++;
    this.finish(this.takeBack(track), offset);
  }

  requeue(track: Track, offset: number, how: Requeue): void {
    const cursor = this.takeBack(track);
    const plan = this.isStopped ? undefined : this.reading?.retryPlan;
    const tally = cursor.tallies?.get(offset) ?? 0;
    const wait = plan?.(how, tally) ?? AT_ONCE;
    if (plan) cursor.tallies = (cursor.tallies ?? new Map()).set(offset, tallyAfter(tally, wait !== AT_ONCE));
    if (wait === AT_ONCE) {
      this.putBack(cursor, offset);
      return;
    }
    const now = this.host.context.clock.now();
    this.retries ??= new GroupRetries(this, this.host);
    this.retries.add(cursor, offset, wait === EXHAUSTED ? now : now + wait + 1, wait === EXHAUSTED);
  }

  /** The position moves in the commit that has the parked message. */
  parked(cursor: Cursor, offset: number): void {
    this.counts.parked++;
    cursor.finish(offset);
    this.save();
    this.feeder.offer(cursor);
  }

  finish(cursor: Cursor, offset: number): void {
    cursor.finish(offset);
    if (this.name === undefined) return;
    // In a transaction it is one commit with what the consumer has published.
    if (this.host.isInTransaction) this.host.atEndOfTransaction.add(this.save);
    else if (this.isStopped) this.save();
    else this.saving.ringBy(this.host.context.clock.now() + SAVE_AFTER_MS);
  }

  /** Brings the count of what retention has taken from it up to date. */
  noteGaps(): void {
    let missed = 0;
    for (const cursor of this.cursors) {
      cursor.passGap();
      missed += cursor.missed;
      cursor.missed = 0;
    }
    if (missed === 0) return;
    const now = this.host.context.clock.now();
    this.counts.missed += missed;
    if (this.name === undefined || this.isStopped) return;
    this.saving.ringBy(now + SAVE_AFTER_MS);
    if (now < this.gapLoggedAt + LOG_GAPS_EVERY_MS) return;
    this.gapLoggedAt = now;
    const facts = { stream: this.stream.queue.name, group: this.name, missed: this.counts.missed };
    this.host.warn(facts, 'retention has overtaken a consumer group, which goes on at the oldest message');
  }

  /** It must not be in use. */
  reset(start: Start, onlyPartition: number | undefined): void {
    this.noteGaps();
    const isChosen = ({ partition }: Cursor): boolean =>
      (onlyPartition ?? partition.number) === partition.number;
    this.retries?.forget(isChosen);
    for (const { partition } of this.cursors.filter(isChosen))
      this.place(new Cursor(partition, partition.seek(start)), partition.number);
    this.save();
  }

  readonly save = (): void => {
    const { name, stream, cursors } = this;
    this.saving.cancel();
    if (name === undefined || stream.groups.get(name) !== this) return;
    for (const cursor of cursors) cursor.savedPosition = cursor.position;
    this.host.saveGroup(stream.queue, name, {
      ...this.counts,
      positions: cursors.map(({ position }) => position),
      deliveredBelow: cursors.map(({ next, deliveredBelow }) => Math.max(next, deliveredBelow)),
    });
    stream.retention.wake();
  };

  stop(): void {
    this.isStopped = true;
    this.feeder.stop();
    this.retries?.stop();
    this.save();
  }

  private place(cursor: Cursor, index: number): void {
    this.cursors[index] = cursor;
    this.byTrack.set(cursor.partition.track, cursor);
  }

  private takeBack(track: Track): Cursor {
    const cursor = this.byTrack.get(track) as Cursor;
    this.stream.outCount--;
    // The partition's next owner may be waiting for this.
    if (--cursor.outCount === 0 && cursor.holder !== cursor.owner) this.feeder.offer(cursor);
    return cursor;
  }

  private rebalance(): void {
    shareOut(this.cursors, this.reading?.isShared ? [] : this.members);
    this.feeder.offerAll();
  }
}
