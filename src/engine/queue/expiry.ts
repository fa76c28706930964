import { type QueueSettings, UNLIMITED } from '../../arguments/queue-settings.js';
import { type Message, NO_TTL } from '../../message/message.js';
import type { Track } from '../../storage/tracks/track.js';
import { DueIndex, noteDue } from '../timing/due-index.js';
import type { ReadyMessages } from './ready-messages.js';

interface ExpiringQueue {
  readonly settings: Pick<QueueSettings, 'messageTtl'>;
  readonly ready: Pick<ReadyMessages, 'tracks'>;
}

/** Knows when a queue's ready messages expire. A queue has one once it may hold a message with a TTL. */
export class Expiry {
  /**
   * The messages whose own TTL ends before that of one ahead of them, and those that are back from
   * a retry, which are in no order of age. All others expire as heads.
   */
  outOfOrder: DueIndex | undefined = undefined;
  /** The queue's TTL at the time when the retried messages were indexed. */
  private indexedTtl = UNLIMITED;

  constructor(private readonly queue: ExpiringQueue) {
    this.queueConfigured();
  }

  queueConfigured(): void {
    const { settings, ready } = this.queue;
    if (settings.messageTtl === this.indexedTtl) return;
    this.indexedTtl = settings.messageTtl;
    for (const track of ready.tracks) if (track.isSideTrack) this.adopt(track);
  }

  dueOf(track: Track, position: number): number {
    return track.expiresAt(position, this.queue.settings.messageTtl);
  }

  /** The track whose head expires first, so that dead letters leave in the order in which they expired. */
  firstHead(hiddenFrom = UNLIMITED): Track | undefined {
    let first: Track | undefined;
    let firstDue = UNLIMITED;
    for (const track of this.queue.ready.tracks) {
      if (track.readyCount === 0 || track.order(track.head) >= hiddenFrom) continue;
      const due = this.dueOf(track, track.head);
      if (
        due < firstDue ||
        (first && due === firstDue && track.order(track.head) < first.order(first.head))
      ) {
        first = track;
        firstDue = due;
      }
    }
    return first;
  }

  noteAppended(track: Track, { ttl, enqueuedAt, order }: Message): void {
    if (track.isSideTrack) this.index().watchRow(track, track.tail - 1);
    else if (ttl === NO_TTL && (track.count === 1 || !track.dues)) track.dues = undefined;
    else if (!noteDue(track, ttl === NO_TTL ? UNLIMITED : enqueuedAt + ttl, order))
      this.index().watchRow(track, track.tail - 1);
  }

  notePutBack(track: Track, position: number): void {
    if (mayBeOutOfOrder(track)) this.index().watchRow(track, position);
  }

  adopt(track: Track): void {
    if (!mayBeOutOfOrder(track)) return;
    this.index().forget(track);
    this.index().watchAllRows(track);
  }

  private index(): DueIndex {
    this.outOfOrder ??= new DueIndex((track, position) =>
      track.expiresAt(position, track.isSideTrack ? this.indexedTtl : UNLIMITED),
    );
    return this.outOfOrder;
  }
}

function mayBeOutOfOrder(track: Track): boolean {
  return track.isSideTrack || track.dues?.areInOrder === false;
}
