import type { Track } from '../../storage/tracks/track.js';

export function sumOver(tracks: readonly Track[], measure: (track: Track) => number): number {
  let sum = 0;
  for (const track of tracks) sum += measure(track);
  return sum;
}
