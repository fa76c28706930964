import { withoutBlindCopies } from '../../message/blind-copies.js';
import { Message } from '../../message/message.js';
import { ROWS_PER_PAGE } from '../../storage/index/page.js';
import { NEVER } from '../background/background-job.js';
import type { Pacer } from '../background/pacer.js';
import { type DueKey, MOST_BYTES_READ, type Page, type PendingMessage } from '../port/inspection.js';
import type { Services } from '../services.js';
import { firstWhere } from '../tracks/first-where.js';
import { returnsIn } from '../tracks/return-counts.js';
import type { SideTracks } from '../tracks/side-tracks.js';
import { Role, roleOf } from '../tracks/track-ids.js';
import { type DueRow, isSooner } from './due-index.js';
import type { Timetable } from './timetable.js';

const STATES = { [Role.delayed]: 'delayed', [Role.retrying]: 'retrying', [Role.held]: 'held' } as const;

/** A queue, or a group of a stream. */
interface PendingOwner {
  readonly timetables: readonly Timetable[];
  readonly heldLetters: SideTracks | undefined;
}

/** The `count` soonest of the rows that it is shown. */
class Soonest {
  /** No later row can be among them. */
  bound: DueKey = { due: NEVER, order: 0 };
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

/** A page of the messages that are set aside, by their due times. */
export async function listPending(
  owner: PendingOwner,
  { pacer, editor }: Pick<Services, 'pacer' | 'editor'>,
  after: DueKey,
  count: number,
): Promise<Page<PendingMessage, DueKey>> {
  const rows = await soonestRows(pacer, owner, after, count + 1);
  const messages: PendingMessage[] = [];
  let bytes = 0;
  for (const [index, { track, position, due }] of rows.entries()) {
    if (index === count || bytes > MOST_BYTES_READ) return { messages, next: rows[index - 1] as DueKey };
    // It may have left during the search.
    if (!track.isReady(position)) continue;
    const content = withoutBlindCopies(Message.from(track.content(position)), editor);
    const state = STATES[roleOf(track) as keyof typeof STATES];
    const deliveryCount = state === 'retrying' ? returnsIn(track.returns(position)) : 0;
    bytes += content.size;
    messages.push({ content, state, due, deliveryCount });
  }
  return { messages };
}

export async function cancelPending({ timetables }: PendingOwner, messageId: string): Promise<number> {
  let count = 0;
  for (const timetable of timetables) count += await timetable.cancel(messageId);
  return count;
}

async function soonestRows(
  pacer: Pacer,
  { timetables, heldLetters }: PendingOwner,
  after: DueKey,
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
    let position = isSorted ? firstWhere(bucket, (each) => isSooner(after, rowAt(each))) : bucket.head;
    for (let seen = 1; position < end; position = bucket.nextReady(position + 1), seen++) {
      const row = rowAt(position);
      if (isSooner(after, row)) soonest.add(row);
      if (isSorted && seen === count) break;
      if (seen % ROWS_PER_PAGE === 0) await pacer.yieldIfBusy();
    }
    soonest.sorted();
  }
  return soonest.sorted();
}
