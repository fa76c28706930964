import { Timer } from '../../base/timer.js';
import { guarded } from '../../storage/storage-context.js';
import type { Pacer } from './pacer.js';

/** When the next step is wanted: at a time, which may be now or never, or after a read. */
export type NextStep = number | Promise<void>;

export const NEVER = Number.POSITIVE_INFINITY;

/** A queue's background work, done in small steps at its vhost's pace. */
export class BackgroundJob {
  private readonly timer: Timer;
  private readonly resume: () => void;
  /** Running, or waiting for something other than the time. */
  private isBusy = false;
  private isStopped = false;

  constructor(
    private readonly pacer: Pacer,
    private readonly step: (now: number) => NextStep,
  ) {
    this.resume = guarded(pacer.context, () => this.run());
    this.timer = new Timer(pacer.context.clock, this.resume);
  }

  runBy(time: number): void {
    if (!this.isBusy && !this.isStopped && this.pacer.isRunning) this.timer.fireBy(time);
  }

  stop(): void {
    this.isStopped = true;
    this.timer.cancel();
  }

  private run(): void {
    const { pacer } = this;
    this.isBusy = true;
    while (!this.isStopped) {
      const now = pacer.context.clock.now();
      const next = this.step(now);
      if (typeof next !== 'number') {
        void next.then(this.resume);
        return;
      }
      if (next > now) {
        this.isBusy = false;
        this.runBy(next);
        return;
      }
      pacer.count();
      if (!pacer.hasRoom) {
        pacer.whenRoom(this.resume);
        return;
      }
    }
  }
}
