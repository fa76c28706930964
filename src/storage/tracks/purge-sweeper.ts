import { Task } from '../../base/scheduler.js';
import { guarded, type StorageContext } from '../storage-context.js';
import type { StoredTrack } from './stored-track.js';

const SWEPT_PER_TURN = 2048;

/** Frees the rows and bodies of purged messages a few at a time, so that a large purge stalls no client. */
export class PurgeSweeper {
  private readonly tracks = new Set<StoredTrack>();
  private readonly waiters: (() => void)[] = [];
  private readonly task: Task;

  constructor(private readonly context: StorageContext) {
    this.task = new Task(guarded(context, () => this.sweep()));
  }

  add(track: StoredTrack): void {
    if (!track.hasUnswept) return;
    this.tracks.add(track);
    this.context.scheduler.schedule(this.task);
  }

  /** Gives nothing if a summary written now records every purge so far, else a promise of that. */
  whenStorable(): Promise<void> | undefined {
    if (![...this.tracks].some((track) => track.purgedSets)) return undefined;
    return new Promise((resolve) => this.waiters.push(resolve));
  }

  stop(): void {
    this.tracks.clear();
  }

  private sweep(): void {
    let left = SWEPT_PER_TURN;
    for (const track of this.tracks) {
      left = track.sweep(left);
      if (track.hasUnswept) {
        this.context.scheduler.schedule(this.task);
        return;
      }
      this.tracks.delete(track);
    }
    for (const resolve of this.waiters.splice(0)) resolve();
  }
}
