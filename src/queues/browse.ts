import type { Content } from '../message/content.js';
import type { Track } from '../storage/tracks/track.js';
import type { Queue } from './queue.js';
import { priorityOf } from './ready-messages.js';

/** Past this a page ends early, since its bodies are read in one step. */
const MOST_BYTES_READ = 16 * 1024 * 1024;

/** For each track that has been read from, the position to go on at. */
export type Bookmark = Record<string, number>;

export interface Browsed {
  content: Content;
  isRedelivered: boolean;
  enqueuedAt: number;
}

function keyOf(track: Track): string {
  return `${track.isDurable ? 'd' : 't'}${priorityOf(track)}`;
}

/** The ready messages after a bookmark, in the order of delivery. The queue does not change. */
export function browse(
  queue: Queue,
  from: Bookmark,
  count: number,
): { messages: Browsed[]; next?: Bookmark } {
  const found: { track: Track; position: number; priority: number; order: number }[] = [];
  for (const track of queue.ready.tracks.toSorted((a, b) => priorityOf(b) - priorityOf(a))) {
    const priority = priorityOf(track);
    if (found.length > count && found.at(-1)?.priority !== priority) break;
    for (const position of track.readyPositions(from[keyOf(track)] ?? 0, count + 1)) {
      found.push({ track, position, priority, order: track.order(position) });
    }
  }
  found.sort((a, b) => b.priority - a.priority || a.order - b.order);

  const next = { ...from };
  const messages: Browsed[] = [];
  let bytes = 0;
  for (const { track, position } of found) {
    const isTooMuch = messages.length > 0 && bytes + track.bodySize(position) > MOST_BYTES_READ;
    if (messages.length === count || isTooMuch) return { messages, next };
    const content = track.content(position);
    messages.push({
      content,
      isRedelivered: track.wasDelivered(position),
      enqueuedAt: track.enqueuedAt(position),
    });
    next[keyOf(track)] = position + 1;
    bytes += content.size;
  }
  return { messages };
}
