import { Timer } from '../../base/timer.js';
import { guarded } from '../../storage/storage-context.js';
import type { QueueHost } from '../services.js';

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
    private readonly host: QueueHost,
    private readonly step: (now: number) => NextStep,
  ) {
    this.resume = guarded(host.context, () => this.run());
    this.timer = new Timer(host.context.clock, this.resume);
  }

  runBy(time: number): void {
    if (!this.isBusy && !this.isStopped && this.host.isRunning) this.timer.fireBy(time);
  }

  stop(): void {
    this.isStopped = true;
    this.timer.cancel();
  }

  private run(): void {
    const { context, pace } = this.host;
    this.isBusy = true;
    while (!this.isStopped) {
      const now = context.clock.now();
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
      pace.count();
      if (!pace.hasRoom) {
        pace.whenRoom(this.resume);
        return;
      }
    }
  }
}

/** For a long job that someone awaits: counts a step, and gives a promise if it is time to let others run. */
export function yieldIfBusy({ pace }: QueueHost): Promise<void> | undefined {
  pace.count();
  return pace.hasRoom ? undefined : new Promise((resolve) => pace.whenRoom(resolve));
}
