import type { Track } from '../../storage/tracks/track.js';
import type { Pacer } from './pacer.js';

/** How far a walk through a track has come. Several walks may share it. */
export interface WalkProgress {
  next: number;
}

/** Visits the messages that are ready in a track now, each once its content is in memory. */
export async function walk(
  pacer: Pacer,
  track: Track,
  progress: WalkProgress,
  visit: (position: number) => void,
): Promise<void> {
  for (const end = track.tail; ; ) {
    const position = track.nextReady(progress.next);
    if (position >= end) return;
    let waiting = track.load(position, true);
    if (!waiting) {
      progress.next = position + 1;
      visit(position);
      waiting = pacer.yieldIfBusy();
    }
    if (waiting) await waiting;
  }
}
