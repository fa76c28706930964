import { Heap, type HeapItem } from '../../base/heap.js';
import type { Content } from '../../message/content.js';
import type { Track } from '../../storage/tracks/track.js';
import type { Queue } from '../queue/message-queue.js';

/** Past this a page ends early, since its bodies are read in one step. */
export const MOST_BYTES_READ = 16 * 1024 * 1024;

/** For each track that has been read from, the position to go on at. */
export type Bookmark = Record<string, number>;

export interface Browsed {
  content: Content;
  isRedelivered: boolean;
  enqueuedAt: number;
}

/** The part of a track that a page may come from. */
interface Stretch {
  key: string;
  rank: number;
  track: Track;
  from: number;
  end: number;
}

/** The ready messages after a bookmark, in the order of delivery. The queue does not change. */
export function browse(
  queue: Queue,
  bookmark: Bookmark,
  count: number,
): { messages: Browsed[]; next?: Bookmark } {
  const stretches = queue.ready.tracks.map((track) => {
    const rank = queue.ready.rankOf(track);
    const key = `${track.isDurable ? 'd' : 't'}${rank}`;
    return { key, rank, track, from: bookmark[key] ?? 0, end: track.tail };
  });
  return browseTracks(stretches, count, (track, position) => ({
    content: track.content(position),
    isRedelivered: queue.wasDelivered(track, position),
  }));
}

/** Merges by rank, and then by arrival. */
export function browseTracks(
  stretches: readonly Stretch[],
  count: number,
  read: (track: Track, position: number) => Omit<Browsed, 'enqueuedAt'>,
): { messages: Browsed[]; next?: Bookmark } {
  const heads = new Heap<Stretch & HeapItem>(
    (a, b) => (b.rank - a.rank || a.track.order(a.from) - b.track.order(b.from)) < 0,
  );
  const next: Bookmark = {};
  for (const stretch of stretches) {
    const from = stretch.track.nextReady(stretch.from);
    next[stretch.key] = stretch.from;
    if (from < stretch.end) heads.push({ ...stretch, from, heapIndex: 0 });
  }

  const messages: Browsed[] = [];
  let bytes = 0;
  for (let head = heads.first; head; head = heads.first) {
    const { track, from: position } = head;
    const isTooMuch = messages.length > 0 && bytes + track.bodySize(position) > MOST_BYTES_READ;
    if (messages.length === count || isTooMuch) return { messages, next };
    const message = { ...read(track, position), enqueuedAt: track.enqueuedAt(position) };
    messages.push(message);
    bytes += message.content.size;
    next[head.key] = position + 1;
    head.from = track.nextReady(position + 1);
    if (head.from < head.end) heads.update(head);
    else heads.remove(head);
  }
  return { messages };
}
