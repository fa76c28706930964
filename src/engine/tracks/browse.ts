import { Heap, type HeapItem } from '../../base/heap.js';
import type { Track } from '../../storage/tracks/track.js';
import { type Bookmark, type BrowsedMessage, MOST_BYTES_READ, type Page } from '../port/inspection.js';

/** The part of a track that a page may come from. */
interface Stretch {
  key: string;
  rank: number;
  track: Track;
  from: number;
  end: number;
}

/** Merges by rank, and then by arrival. */
export function browseTracks(
  stretches: readonly Stretch[],
  count: number,
  read: (track: Track, position: number) => Omit<BrowsedMessage, 'enqueuedAt'>,
): Page<BrowsedMessage, Bookmark> {
  const heads = new Heap<Stretch & HeapItem>(
    (a, b) => (b.rank - a.rank || a.track.order(a.from) - b.track.order(b.from)) < 0,
  );
  const next: Bookmark = {};
  for (const stretch of stretches) {
    const from = stretch.track.nextReady(stretch.from);
    next[stretch.key] = stretch.from;
    if (from < stretch.end) heads.push({ ...stretch, from, heapIndex: 0 });
  }

  const messages: BrowsedMessage[] = [];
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
