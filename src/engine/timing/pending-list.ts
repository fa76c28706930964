import { ROWS_PER_PAGE } from '../../storage/tracks/page.js';
import { NEVER, yieldIfBusy } from '../background/background-job.js';
import type { QueueHost } from '../services.js';
import type { SideTracks } from '../tracks/side-tracks.js';
import { type DueRow, isSooner, type Timed } from './due-index.js';
import type { Timetable } from './timetable.js';

/** A queue, or a group of a stream. */
export interface PendingOwner {
  readonly timetables: readonly Timetable[];
  readonly heldLetters: SideTracks | undefined;
}

/** The `count` soonest of the rows that it is shown. */
class Soonest {
  /** No later row can be among them. */
  bound: Timed = { due: NEVER, order: 0 };
  private rows: DueRow[] = [];

  constructor(private readonly count: number) {}

  add(row: DueRow): void {
    if (isSooner(row, this.bound) && this.rows.push(row) === this.count * 2) this.sorted();
  }

  sorted(): DueRow[] {
    this.rows = this.rows.sort((a, b) => (isSooner(a, b) ? -1 : 1)).slice(0, this.count);
    this.bound = this.rows[this.count - 1] ?? this.bound;
    return this.rows;
  }
}

/** The first messages after `after` that are set aside, by their due times. Some may have left since. */
export async function listPending(
  host: QueueHost,
  { timetables, heldLetters }: PendingOwner,
  after: Timed,
  count: number,
): Promise<DueRow[]> {
  const soonest = new Soonest(count);
  const timed = timetables.flatMap((timetable) =>
    timetable.buckets.all.map((bucket) => ({
      bucket,
      dueOf: (position: number) => timetable.dueOf(bucket, position),
      earliest: timetable.index.earliestIn(bucket),
      latest: timetable.latestIn(bucket),
      isSorted: bucket.dues?.areInOrder === true,
    })),
  );
  const held = (heldLetters?.all ?? []).map((bucket) => ({
    bucket,
    dueOf: (position: number) => bucket.enqueuedAt(position),
    earliest: 0,
    latest: NEVER,
    isSorted: true,
  }));
  const buckets = [...held, ...timed]
    .filter(({ bucket, latest }) => bucket.readyCount > 0 && latest >= after.due)
    .sort((a, b) => (a.earliest < b.earliest ? -1 : 1));

  for (const { bucket, dueOf, earliest, isSorted } of buckets) {
    if (earliest > soonest.bound.due) break;
    const end = bucket.tail;
    const rowAt = (position: number): DueRow => ({
      track: bucket,
      position,
      due: dueOf(position),
      order: bucket.order(position),
    });
    let position = isSorted ? bucket.firstWhere((each) => isSooner(after, rowAt(each))) : bucket.head;
    for (let seen = 1; position < end; position = bucket.nextReady(position + 1), seen++) {
      const row = rowAt(position);
      if (isSooner(after, row)) soonest.add(row);
      if (isSorted && seen === count) break;
      if (seen % ROWS_PER_PAGE === 0) await yieldIfBusy(host);
    }
    soonest.sorted();
  }
  return soonest.sorted();
}
