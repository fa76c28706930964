import type { TrackReader } from '../../storage/tracks/track.js';

/** The first ready position that passes, or the tail. It bisects, so all after one that passes must pass. */
export function firstWhere(track: TrackReader, passes: (position: number) => boolean): number {
  let low = track.head;
  for (let high = track.tail; low < high; ) {
    const middle = Math.floor((low + high) / 2);
    const position = track.nextReady(middle);
    if (position >= high || passes(position)) high = middle;
    else low = position + 1;
  }
  return track.nextReady(low);
}
