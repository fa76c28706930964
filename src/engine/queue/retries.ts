import { UNLIMITED } from '../../arguments/queue-settings.js';
import { type Message, NO_TTL } from '../../message/message.js';
import type { Track } from '../../storage/tracks/track.js';
import { BackgroundJob, NEVER, type NextStep } from '../background/background-job.js';
import { MoveBacklog } from '../background/move-backlog.js';
import type { QueueInfo } from '../port/queue-info.js';
import type { DeathReason } from '../port/tracer.js';
import type { Services } from '../services.js';
import { arrivalIn, encodeArrival } from '../timing/arrival-time.js';
import { DueIndex } from '../timing/due-index.js';
import { Timetable, type TimetableServices } from '../timing/timetable.js';
import { copyOut } from '../tracks/copy-out.js';
import { withOneMoreReturn } from '../tracks/return-counts.js';
import { Role } from '../tracks/track-ids.js';
import type { MessageGroups } from './message-groups.js';

interface Failed {
  track: Track;
  position: number;
  due: number;
}

interface RetryingQueue extends QueueInfo {
  readonly groups: Pick<MessageGroups, 'noteRetries' | 'retryEnded'> | undefined;
  makeReady(bucket: Track, position: number, message: Message, isRetried: boolean): void;
  remove(track: Track, position: number): void;
  discard(track: Track, position: number, reason: DeathReason): void;
}

/** A queue's messages that came back, and wait before their next delivery. Their TTL runs on meanwhile. */
export class Retries {
  readonly timetable: Timetable;
  private readonly backlog: MoveBacklog<Failed>;
  private readonly expiring: BackgroundJob;
  /** The waiting messages by arrival, while the queue has a TTL. */
  private oldest: DueIndex | undefined;

  constructor(
    private readonly queue: RetryingQueue,
    private readonly services: TimetableServices & Pick<Services, 'intake' | 'tracer'>,
  ) {
    this.backlog = new MoveBacklog(services, (failed) => this.move(failed));
    this.expiring = new BackgroundJob(services.pacer, (now) => this.expireNext(now));
    this.timetable = new Timetable(services, queue.id, Role.retrying, {
      due: (bucket, position) => this.bringBack(bucket, position),
      leaving: (bucket, position) => queue.groups?.retryEnded(bucket, position),
      cancelled: (bucket, position) => services.tracer?.ended(queue, bucket.order(position), 'cancelled'),
      added: (bucket, position) => this.noteAdded(bucket, position),
    });
    this.queueConfigured();
  }

  add(track: Track, position: number, wait: number): void {
    this.backlog.add({ track, position, due: this.services.context.clock.now() + wait });
  }

  adopt(bucket: Track): void {
    this.timetable.adopt(bucket);
    this.oldest?.watchAllRows(bucket);
    this.queue.groups?.noteRetries();
    this.expiring.runBy(0);
  }

  queueConfigured(): void {
    if (this.queue.settings.messageTtl === UNLIMITED) this.oldest = undefined;
    else if (!this.oldest) {
      this.oldest = new DueIndex(
        (bucket, position) => arrivalIn(bucket, position) ?? bucket.enqueuedAt(position),
      );
      for (const bucket of this.timetable.buckets.all) this.oldest.watchAllRows(bucket);
    }
    if (this.oldest) this.expiring.runBy(0);
  }

  stop(): void {
    this.expiring.stop();
  }

  /** Copies a failed delivery into the timetable. It is due early if its own TTL ends first. */
  private move({ track, position, due }: Failed): void {
    const { queue, services } = this;
    services.pacer.count();
    services.tracer?.retrying(queue, track.order(position), due);
    if (!queue.isDeleted) {
      const message = copyOut(track, position, services.editor);
      message.returns = withOneMoreReturn(message.returns, true);
      message.ttl = encodeArrival(message.enqueuedAt);
      message.enqueuedAt = Math.min(due, track.expiresAt(position, UNLIMITED));
      this.timetable.add(message, track.isDurable, services.context.clock.now());
    }
    queue.remove(track, position);
  }

  private noteAdded(bucket: Track, position: number): void {
    const { queue, oldest } = this;
    queue.groups?.noteRetries();
    if (!oldest) return;
    oldest.watchRow(bucket, position);
    this.expiring.runBy(oldest.earliest + queue.settings.messageTtl);
  }

  private bringBack(bucket: Track, position: number): void {
    const { queue, services } = this;
    const message = services.intake.stamp(services.editor.clone(bucket.content(position)));
    const now = message.enqueuedAt;
    const ttl = this.ttlOf(message);
    message.returns = bucket.returns(position);
    message.enqueuedAt = arrivalIn(bucket, position) ?? arrivalInFormat2(bucket, position, ttl);
    if (message.enqueuedAt + ttl <= now) queue.discard(bucket, position, 'expired');
    else queue.makeReady(bucket, position, message, true);
  }

  private ttlOf({ ttl }: Message): number {
    return Math.min(ttl === NO_TTL ? UNLIMITED : ttl, this.queue.settings.messageTtl);
  }

  private expireNext(now: number): NextStep {
    const { queue, oldest } = this;
    if (!oldest) return NEVER;
    const due = oldest.earliest + queue.settings.messageTtl;
    if (due > now) return due;
    const row = oldest.first();
    if (!row) return now;
    const loading = row.track.load(row.position);
    if (loading) return loading;
    this.timetable.take(row.track, row.position);
    queue.discard(row.track, row.position, 'expired');
    return now;
  }
}

/** A row of format 2 has no time of arrival, but the TTL that will be left when the message is due. */
function arrivalInFormat2(bucket: Track, position: number, ttl: number): number {
  const left = bucket.ttl(position);
  return bucket.enqueuedAt(position) - (left === NO_TTL || ttl === UNLIMITED ? 0 : Math.max(ttl - left, 0));
}
