import { BackgroundJob, NEVER } from '../background/background-job.js';
import type { QueueHost } from '../services.js';
import type { Queue } from './message-queue.js';

/** What `x-expires` is to other queues, for an auto-delete queue that stays for its delayed messages. */
const ABANDONED_LASTS_MS = 60_000;
const LOOK_EVERY_MS = 1000;

/**
 * Deletes a queue that has gone unused. If messages are then delayed or wait for a retry, it stays
 * until those have been ready for as long as it may go unused.
 */
export class IdleWatch {
  /** It is auto-delete, and its last consumer has left. */
  isAbandoned = false;

  private readonly job: BackgroundJob;
  private lastUsedAt = 0;
  /** While it stays: when the last of those messages is due. Later arrivals do not count, or it might never go. */
  private lastDue: (() => number) | undefined;

  constructor(
    private readonly queue: Queue,
    private readonly host: QueueHost,
  ) {
    this.job = new BackgroundJob(host, (now) => this.review(now));
  }

  restart(): void {
    this.lastUsedAt = this.host.context.clock.now();
    this.lastDue = undefined;
    this.job.runBy(this.lastUsedAt + this.period);
  }

  stop(): void {
    this.job.stop();
  }

  private get period(): number {
    return Math.min(this.queue.settings.expires, this.isAbandoned ? ABANDONED_LASTS_MS : NEVER);
  }

  private review(now: number): number {
    const { queue, period } = this;
    if (queue.consumers.size > 0) return NEVER;
    if (this.lastUsedAt + period > now) return this.lastUsedAt + period;
    if (queue.hasTimedMessages) this.lastDue ??= this.captureLastDue();
    else if (this.lastDue && this.lastDue() > now) this.lastDue = () => now;
    const end = (this.lastDue?.() ?? this.lastUsedAt) + period;
    if (end > now) return this.dropReadyFrom(now - period) ? now : Math.min(end, now + LOOK_EVERY_MS);
    this.host.deleteUnused(queue);
    return NEVER;
  }

  private captureLastDue(): () => number {
    const horizons = this.queue.timetables.map((timetable) => timetable.horizon());
    return () => Math.max(...horizons.map((horizon) => horizon()));
  }

  /** Drops one message that has been ready since then. A queue that nobody comes back to must not fill the disk. */
  private dropReadyFrom(time: number): boolean {
    const { queue, host } = this;
    const track = queue.ready.tracks.find(
      (each) => !each.isSideTrack && each.readyCount > 0 && each.enqueuedAt(each.head) <= time,
    );
    if (!track) return false;
    host.tracer?.ended(queue, track, track.head, 'expired');
    host.traffic.discarded.expired++;
    queue.remove(track, track.take());
    return true;
  }
}
