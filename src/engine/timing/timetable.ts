import type { Message } from '../../message/message.js';
import type { Track } from '../../storage/tracks/track.js';
import { BackgroundJob, NEVER, type NextStep } from '../background/background-job.js';
import type { Services } from '../services.js';
import { copyOut } from '../tracks/copy-out.js';
import { SideTracks } from '../tracks/side-tracks.js';
import type { Role } from '../tracks/track-ids.js';
import { arrivalIn } from './arrival-time.js';
import { type Basis, basisOf, commonBucket, fitsCommonBucket, splitTime, wheelBucket } from './buckets.js';
import { DueIndex, noteDue } from './due-index.js';
import { IdFinder } from './id-finder.js';

export type TimetableServices = Pick<Services, 'context' | 'editor' | 'pacer' | 'scratch' | 'createTrack'>;

interface TimetableOwner {
  /** The message has been taken from its bucket, and is the owner's to settle. */
  due(bucket: Track, position: number): void;
  /** A message is about to be taken from its bucket, for any reason but a purge. */
  leaving?(bucket: Track, position: number): void;
  cancelled?(bucket: Track, position: number): void;
  added?(bucket: Track, position: number): void;
}

/** Messages that wait for a time. A row's time plus the shift of its bucket's basis is when it is due. */
export class Timetable {
  readonly buckets: SideTracks;
  readonly index = new DueIndex((bucket, position) => this.dueOf(bucket, position));

  private readonly shifts: Record<Basis, number> = { steady: 0, wall: 0, arrival: 0 };
  private readonly firing: BackgroundJob;
  private readonly splitting: BackgroundJob;
  private split: { bucket: Track; end: number } | undefined;
  private ids: IdFinder | undefined;
  /** Searches by message id that are under way. No bucket is split meanwhile, or they could miss a message. */
  private searches = 0;

  constructor(
    private readonly services: TimetableServices,
    queueId: number,
    role: Role,
    private readonly owner: TimetableOwner,
  ) {
    this.buckets = new SideTracks(services, queueId, role);
    this.firing = new BackgroundJob(services.pacer, (now) => this.fireNext(now));
    this.splitting = new BackgroundJob(services.pacer, (now) => this.splitNext(now));
  }

  /** The message must be the timetable's own object, with its due time in `enqueuedAt`. */
  add(message: Message, isDurable: boolean, now: number, basis: Basis = 'steady'): void {
    const time = message.enqueuedAt;
    const common = this.buckets.get(commonBucket(basis), isDurable);
    const bucket = fitsCommonBucket(common, time)
      ? common
      : this.buckets.get(wheelBucket(basis, time, time + this.shifts[basis] - now), isDurable);
    const position = this.buckets.append(bucket, message);
    if (bucket.readyCount === 1) this.index.watchHead(bucket);
    if (!noteDue(bucket, timeOf(bucket, position), message.order)) {
      this.index.watchRow(bucket, position);
      this.splitting.runBy(this.splitTimeOf(bucket));
    }
    this.firing.runBy(this.dueOf(bucket, position) + 1);
    this.owner.added?.(bucket, position);
  }

  dueOf(bucket: Track, position: number): number {
    return timeOf(bucket, position) + this.shifts[basisOf(bucket)];
  }

  /** No message of the bucket is due after this. */
  latestIn(bucket: Track): number {
    return (bucket.dues?.latest ?? NEVER) + this.shifts[basisOf(bucket)];
  }

  /** Returns a function for when the last of the present messages is due. It follows later shifts, but not later messages. */
  horizon(): () => number {
    const buckets = this.buckets.all.filter(({ readyCount }) => readyCount > 0);
    const ends = buckets.map((bucket) => ({ basis: basisOf(bucket), time: bucket.dues?.latest ?? NEVER }));
    return () => Math.max(...ends.map(({ basis, time }) => time + this.shifts[basis]));
  }

  /** Moves all the due times on this basis, and reads none of them. */
  setShift(basis: Basis, shift: number): void {
    const change = shift - this.shifts[basis];
    if (change === 0) return;
    this.shifts[basis] = shift;
    for (const bucket of this.buckets.all) if (basisOf(bucket) === basis) this.index.shift(bucket, change);
    if (this.buckets.count > 0) this.wake();
  }

  adopt(bucket: Track): void {
    this.buckets.adopt(bucket);
    if (bucket.readyCount === 0) return;
    this.index.watchHead(bucket);
    if (!bucket.dues?.areInOrder) this.index.watchAllRows(bucket);
    this.wake();
  }

  wake(): void {
    this.firing.runBy(0);
    this.splitting.runBy(0);
  }

  /** Removes the messages with this id, and returns how many there were. */
  async cancel(messageId: string): Promise<number> {
    let count = 0;
    this.ids ??= new IdFinder(this.services, this.buckets.all);
    this.searches++;
    await this.ids.forEach(messageId, (bucket, position) => {
      this.owner.cancelled?.(bucket, position);
      this.take(bucket, position);
      bucket.settle(position, false);
      count++;
    });
    if (--this.searches === 0) this.splitting.runBy(0);
    return count;
  }

  purge(): void {
    this.buckets.purge();
    this.index.clear();
    this.ids?.clear();
  }

  stop(): void {
    this.firing.stop();
    this.splitting.stop();
  }

  /** Takes a message out of its bucket. The caller has to settle it. */
  take(bucket: Track, position: number): void {
    this.owner.leaving?.(bucket, position);
    this.ids?.forget(bucket, position);
    this.buckets.take(bucket, position);
  }

  /** The clock counts whole milliseconds, so only the next one is sure not to be early. */
  private fireNext(now: number): NextStep {
    if (this.index.earliest >= now) return this.index.earliest + 1;
    const row = this.index.first();
    if (!row) return now;
    const { track: bucket, position } = row;
    // Waiting for the split is quicker than reading the bucket in no order.
    if (this.searches === 0 && this.splitTimeOf(bucket) <= now) {
      this.splitting.runBy(now);
      return now + 1;
    }
    const loading = bucket.load(position);
    if (loading) return loading;
    this.take(bucket, position);
    this.owner.due(bucket, position);
    return now;
  }

  private splitNext(now: number): NextStep {
    if (this.searches > 0) return NEVER;
    if (!this.split) return this.chooseSplit(now);
    const { bucket, end } = this.split;
    const position = bucket.head;
    if (position >= end) {
      this.split = undefined;
      return now;
    }
    const loading = bucket.load(position);
    if (loading) return loading;
    const message = copyOut(bucket, position, this.services.editor);
    this.take(bucket, position);
    bucket.settle(position, false);
    this.add(message, bucket.isDurable, now, basisOf(bucket));
    return now;
  }

  private splitTimeOf(bucket: Track): number {
    return splitTime(bucket, this.services.context.budget.limit) + this.shifts[basisOf(bucket)];
  }

  private chooseSplit(now: number): number {
    let soonest = NEVER;
    for (const bucket of this.buckets.all) {
      const time = this.splitTimeOf(bucket);
      if (time <= now && time < soonest) this.split = { bucket, end: bucket.tail };
      soonest = Math.min(soonest, time);
    }
    return soonest;
  }
}

function timeOf(bucket: Track, position: number): number {
  return (basisOf(bucket) === 'arrival' && arrivalIn(bucket, position)) || bucket.enqueuedAt(position);
}
