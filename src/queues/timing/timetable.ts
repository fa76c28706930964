import type { Message } from '../../message/message.js';
import type { Track } from '../../storage/tracks/track.js';
import { Chore, NEVER, type NextStep } from '../chore.js';
import type { QueueHost } from '../queue-host.js';
import { SideTracks } from '../side-tracks.js';
import type { Role } from '../track-ids.js';
import { arrivalIn } from './arrival.js';
import { DueIndex, noteDue } from './due-index.js';
import { IdFinder } from './id-finder.js';
import { type Basis, basisOf, commonLane, fitsCommonLane, splitTime, wheelLane } from './lanes.js';

export interface TimetableOwner {
  /** The message has been taken from its lane, and is the owner's to settle. */
  due(lane: Track, position: number): void;
  /** A message is about to be taken from its lane, for any reason but a purge. */
  leaving?(lane: Track, position: number): void;
  cancelled?(lane: Track, position: number): void;
  added?(lane: Track, position: number): void;
}

/** Messages that wait for a time. A row's time plus the shift of its lane's basis is when it is due. */
export class Timetable {
  readonly lanes: SideTracks;
  readonly index = new DueIndex((lane, position) => this.dueOf(lane, position));

  private readonly shifts: Record<Basis, number> = { steady: 0, wall: 0, arrival: 0 };
  private readonly firing: Chore;
  private readonly splitting: Chore;
  private split: { lane: Track; end: number } | undefined;
  private ids: IdFinder | undefined;
  /** While a search goes from lane to lane, no message may move between them. */
  private searches = 0;

  constructor(
    private readonly host: QueueHost,
    queueId: number,
    role: Role,
    private readonly owner: TimetableOwner,
  ) {
    this.lanes = new SideTracks(host, queueId, role);
    this.firing = new Chore(host, (now) => this.fireNext(now));
    this.splitting = new Chore(host, (now) => this.splitNext(now));
  }

  /** The message must be the timetable's own object, with its due time in `enqueuedAt`. */
  add(message: Message, isDurable: boolean, now: number, basis: Basis = 'steady'): void {
    const time = message.enqueuedAt;
    const common = this.lanes.get(commonLane(basis), isDurable);
    const lane = fitsCommonLane(common, time)
      ? common
      : this.lanes.get(wheelLane(basis, time, time + this.shifts[basis] - now), isDurable);
    const position = this.lanes.append(lane, message);
    if (lane.readyCount === 1) this.index.watchHead(lane);
    if (!noteDue(lane, timeOf(lane, position), message.order)) {
      this.index.watchRow(lane, position);
      this.splitting.runBy(this.splitTimeOf(lane));
    }
    this.firing.runBy(this.dueOf(lane, position) + 1);
    this.owner.added?.(lane, position);
  }

  dueOf(lane: Track, position: number): number {
    return timeOf(lane, position) + this.shifts[basisOf(lane)];
  }

  /** No message of the lane is due after this. */
  latestIn(lane: Track): number {
    return (lane.dues?.latest ?? NEVER) + this.shifts[basisOf(lane)];
  }

  /** Gives what tells when the last of the present messages is due, under the shifts as they are then. */
  horizon(): () => number {
    const lanes = this.lanes.all.filter(({ readyCount }) => readyCount > 0);
    const ends = lanes.map((lane) => ({ basis: basisOf(lane), time: lane.dues?.latest ?? NEVER }));
    return () => Math.max(...ends.map(({ basis, time }) => time + this.shifts[basis]));
  }

  /** Moves all the due times on this basis, and reads none of them. */
  setShift(basis: Basis, shift: number): void {
    const change = shift - this.shifts[basis];
    if (change === 0) return;
    this.shifts[basis] = shift;
    for (const lane of this.lanes.all) if (basisOf(lane) === basis) this.index.shift(lane, change);
    if (this.lanes.count > 0) this.wake();
  }

  adopt(lane: Track): void {
    this.lanes.adopt(lane);
    if (lane.readyCount === 0) return;
    this.index.watchHead(lane);
    if (!lane.dues?.areInOrder) this.index.watchAllRows(lane);
    this.wake();
  }

  wake(): void {
    this.firing.runBy(0);
    this.splitting.runBy(0);
  }

  /** Removes the messages with this id, and returns how many there were. */
  async cancel(messageId: string): Promise<number> {
    let count = 0;
    this.ids ??= new IdFinder(this.host, this.lanes.all);
    this.searches++;
    await this.ids.forEach(messageId, (lane, position) => {
      this.owner.cancelled?.(lane, position);
      this.take(lane, position);
      lane.settle(position, false);
      count++;
    });
    if (--this.searches === 0) this.splitting.runBy(0);
    return count;
  }

  purge(): void {
    this.lanes.purge();
    this.index.clear();
    this.ids?.clear();
  }

  stop(): void {
    this.firing.stop();
    this.splitting.stop();
  }

  /** The caller settles it. */
  take(lane: Track, position: number): void {
    this.owner.leaving?.(lane, position);
    this.ids?.forget(lane, position);
    this.lanes.take(lane, position);
  }

  /** The clock counts whole milliseconds, so only the next one is sure not to be early. */
  private fireNext(now: number): NextStep {
    if (this.index.earliest >= now) return this.index.earliest + 1;
    const row = this.index.first();
    if (!row) return now;
    const { track: lane, position } = row;
    // Waiting for the split is quicker than reading the lane in no order.
    if (this.searches === 0 && this.splitTimeOf(lane) <= now) {
      this.splitting.runBy(now);
      return now + 1;
    }
    const loading = lane.load(position);
    if (loading) return loading;
    this.take(lane, position);
    this.owner.due(lane, position);
    return now;
  }

  private splitNext(now: number): NextStep {
    if (this.searches > 0) return NEVER;
    if (!this.split) return this.chooseSplit(now);
    const { lane, end } = this.split;
    const position = lane.head;
    if (position >= end) {
      this.split = undefined;
      return now;
    }
    const loading = lane.load(position);
    if (loading) return loading;
    const message = lane.copyOut(position, this.host.editor);
    this.take(lane, position);
    lane.settle(position, false);
    this.add(message, lane.isDurable, now, basisOf(lane));
    return now;
  }

  private splitTimeOf(lane: Track): number {
    return splitTime(lane, this.host.context.budget.limit) + this.shifts[basisOf(lane)];
  }

  private chooseSplit(now: number): number {
    let soonest = NEVER;
    for (const lane of this.lanes.all) {
      const time = this.splitTimeOf(lane);
      if (time <= now && time < soonest) this.split = { lane, end: lane.tail };
      soonest = Math.min(soonest, time);
    }
    return soonest;
  }
}

function timeOf(lane: Track, position: number): number {
  return (basisOf(lane) === 'arrival' && arrivalIn(lane, position)) || lane.enqueuedAt(position);
}
