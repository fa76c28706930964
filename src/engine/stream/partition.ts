import type { Start } from '../../arguments/stream-start.js';
import { Deque } from '../../base/deque.js';
import type { Message } from '../../message/message.js';
import type { Track } from '../../storage/tracks/track.js';
import { firstWhere } from '../tracks/first-where.js';
import { sideNumberOf } from '../tracks/track-ids.js';

/** One log of a stream. An offset is a position in its track, and only retention ever takes from that. */
export class Partition {
  readonly number: number;
  /** The offset after the last that is synced, which is as far as readers see. */
  end: number;

  /** Where the track ends in each commit that is not durable yet. */
  private readonly unsynced = new Deque<{ round: number; end: number }>();
  private latestTime = 0;

  constructor(readonly track: Track) {
    this.number = sideNumberOf(track);
    this.end = track.tail;
    track.hints.keepsPositions = true;
  }

  /** The oldest offset that it still has, or `end`. */
  get first(): number {
    return this.track.head;
  }

  /** Tells whether it is the partition's first message in this commit. */
  append(message: Message, round: number): boolean {
    const { track, unsynced } = this;
    if (this.latestTime === 0 && track.isReady(track.tail - 1))
      this.latestTime = track.enqueuedAt(track.tail - 1);
    // Seeking needs times that never fall, also after a restart that finds the wall clock set back.
    this.latestTime = Math.max(this.latestTime, message.enqueuedAt);
    track.append(message.enqueuedAt < this.latestTime ? message.copyAt(this.latestTime) : message);
    const latest = unsynced.length > 0 ? unsynced.at(unsynced.length - 1) : undefined;
    if (latest?.round === round) latest.end = track.tail;
    else unsynced.push({ round, end: track.tail });
    return latest?.round !== round;
  }

  noteSynced(durableRound: number): void {
    const { unsynced } = this;
    for (let next = unsynced.first(); next && next.round <= durableRound; next = unsynced.first()) {
      this.end = next.end;
      unsynced.shift();
    }
  }

  /** Past either end, it gives that end. */
  seek(start: Start): number {
    const { track, first } = this;
    if (start === 'first') return first;
    if (start === 'next') return track.tail;
    if (start === 'last') return Math.max(this.end - 1, first);
    if ('offset' in start) return Math.min(Math.max(start.offset, first), track.tail);
    return firstWhere(track, (position) => track.enqueuedAt(position) >= start.time);
  }
}
