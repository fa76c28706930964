import type { Track } from '../../storage/tracks/track.js';
import { BackgroundJob, NEVER } from '../background/background-job.js';
import type { QueueInfo } from '../port/queue-info.js';
import type { Services } from '../services.js';
import type { Timetable } from '../timing/timetable.js';
import type { ReadyMessages } from './ready-messages.js';

/** An auto-delete queue that stays for its delayed messages behaves as if it had this `x-expires`. */
const ABANDONED_LASTS_MS = 60_000;
const LOOK_EVERY_MS = 1000;

interface WatchedQueue extends QueueInfo {
  readonly consumerCount: number;
  readonly hasTimedMessages: boolean;
  readonly timetables: readonly Timetable[];
  readonly ready: Pick<ReadyMessages, 'tracks'>;
  remove(track: Track, position: number): void;
}

/**
 * Deletes a queue that has gone unused. If messages are then delayed or wait for a retry, it stays
 * until those have been ready for as long as it may go unused.
 */
export class IdleWatch {
  /** It is auto-delete, and its last consumer has left. */
  isAbandoned = false;

  private readonly job: BackgroundJob;
  private lastUsedAt = 0;
  /** When the last timed message is due. Later arrivals do not count, or the queue might never be deleted. */
  private lastDue: (() => number) | undefined;

  constructor(
    private readonly queue: WatchedQueue,
    private readonly services: Pick<Services, 'context' | 'pacer' | 'traffic' | 'tracer' | 'deleteUnused'>,
  ) {
    this.job = new BackgroundJob(services.pacer, (now) => this.review(now));
  }

  restart(): void {
    this.lastUsedAt = this.services.context.clock.now();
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
    if (queue.consumerCount > 0) return NEVER;
    if (this.lastUsedAt + period > now) return this.lastUsedAt + period;
    if (queue.hasTimedMessages) this.lastDue ??= this.captureLastDue();
    else if (this.lastDue && this.lastDue() > now) this.lastDue = () => now;
    const end = (this.lastDue?.() ?? this.lastUsedAt) + period;
    if (end > now) return this.dropReadyFrom(now - period) ? now : Math.min(end, now + LOOK_EVERY_MS);
    this.services.deleteUnused(queue);
    return NEVER;
  }

  private captureLastDue(): () => number {
    const horizons = this.queue.timetables.map((timetable) => timetable.horizon());
    return () => Math.max(...horizons.map((horizon) => horizon()));
  }

  /** Drops one message that has been ready since `time`. A queue that nobody comes back to must not fill the disk. */
  private dropReadyFrom(time: number): boolean {
    const { queue, services } = this;
    const track = queue.ready.tracks.find(
      (each) => !each.isSideTrack && each.readyCount > 0 && each.enqueuedAt(each.head) <= time,
    );
    if (!track) return false;
    services.tracer?.ended(queue, track.order(track.head), 'expired');
    services.traffic.discarded.expired++;
    queue.remove(track, track.take());
    return true;
  }
}
