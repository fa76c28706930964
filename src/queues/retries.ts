import { type Message, NO_TTL } from '../message/message.js';
import type { Track } from '../storage/tracks/track.js';
import { Chore, NEVER, type NextStep } from './chore.js';
import { MoveBacklog } from './move-backlog.js';
import type { Queue } from './queue.js';
import type { QueueHost } from './queue-host.js';
import { UNLIMITED } from './queue-settings.js';
import { tallyAfter } from './retry-plan.js';
import { arrivalIn, encodeArrival } from './timing/arrival.js';
import { DueIndex } from './timing/due-index.js';
import { Timetable } from './timing/timetable.js';
import { Role } from './track-ids.js';

interface Failed {
  track: Track;
  position: number;
  due: number;
}

/** A queue's messages that came back, and wait before their next delivery. Their TTL runs on meanwhile. */
export class Retries {
  readonly timetable: Timetable;
  private readonly backlog: MoveBacklog<Failed>;
  private readonly expiring: Chore;
  /** The waiting messages by arrival, while the queue has a TTL. */
  private oldest: DueIndex | undefined;

  constructor(
    private readonly queue: Queue,
    private readonly host: QueueHost,
  ) {
    this.backlog = new MoveBacklog(host, (failed) => this.move(failed));
    this.expiring = new Chore(host, (now) => this.expireNext(now));
    this.timetable = new Timetable(host, queue.id, Role.retrying, {
      due: (lane, position) => this.bringBack(lane, position),
      leaving: (lane, position) => queue.groups?.retryEnded(lane, position),
      cancelled: (lane, position) => host.tracer?.ended(queue, lane, position, 'cancelled'),
      added: (lane, position) => this.noteAdded(lane, position),
    });
    this.queueConfigured();
  }

  add(track: Track, position: number, wait: number): void {
    this.backlog.add({ track, position, due: this.host.context.clock.now() + wait });
  }

  adopt(lane: Track): void {
    this.timetable.adopt(lane);
    this.oldest?.watchAllRows(lane);
    this.queue.groups?.noteRetries();
    this.expiring.runBy(0);
  }

  queueConfigured(): void {
    if (this.queue.settings.messageTtl === UNLIMITED) this.oldest = undefined;
    else if (!this.oldest) {
      this.oldest = new DueIndex((lane, position) => arrivalIn(lane, position) ?? lane.enqueuedAt(position));
      for (const lane of this.timetable.lanes.all) this.oldest.watchAllRows(lane);
    }
    if (this.oldest) this.expiring.runBy(0);
  }

  stop(): void {
    this.expiring.stop();
  }

  /** It is due early if its own TTL ends first. */
  private move({ track, position, due }: Failed): void {
    const { queue, host } = this;
    host.pace.count();
    host.tracer?.retrying(queue, track, position, due);
    if (!queue.isDeleted) {
      const message = track.copyOut(position, host.editor);
      message.returns = tallyAfter(message.returns, true);
      message.ttl = encodeArrival(message.enqueuedAt);
      message.enqueuedAt = Math.min(due, track.expiresAt(position, UNLIMITED));
      this.timetable.add(message, track.isDurable, host.context.clock.now());
    }
    queue.remove(track, position);
  }

  private noteAdded(lane: Track, position: number): void {
    const { queue, oldest } = this;
    queue.groups?.noteRetries();
    if (!oldest) return;
    oldest.watchRow(lane, position);
    this.expiring.runBy(oldest.earliest + queue.settings.messageTtl);
  }

  private bringBack(lane: Track, position: number): void {
    const { queue, host } = this;
    const message = host.intake.stamp(host.editor.clone(lane.content(position)));
    const now = message.enqueuedAt;
    const ttl = this.ttlOf(message);
    message.returns = lane.returns(position);
    message.enqueuedAt = arrivalIn(lane, position) ?? arrivalInFormat2(lane, position, ttl);
    if (message.enqueuedAt + ttl <= now) queue.discard(lane, position, 'expired');
    else queue.makeReady(lane, position, message, true);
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

/** Such a row has what is left of the TTL when the message is due. */
function arrivalInFormat2(lane: Track, position: number, ttl: number): number {
  const left = lane.ttl(position);
  return lane.enqueuedAt(position) - (left === NO_TTL || ttl === UNLIMITED ? 0 : Math.max(ttl - left, 0));
}
