import { Alarm } from '../base/alarm.js';
import { Deque } from '../base/deque.js';
import { Task } from '../base/scheduler.js';
import { guarded } from '../storage/storage-context.js';
import type { Track } from '../storage/tracks/track.js';
import type { Queue } from './queue.js';
import type { QueueHost } from './queue-host.js';
import { UNLIMITED } from './queue-settings.js';

/** How much one queue does before the others get a turn: one for each message, and one for each KiB. */
const WORK_PER_TURN = 1024;

/** Moves a queue's ready messages on: to consumers, and out when they expire or overflow. */
export class Dispatcher {
  /** Set once the queue may hold a message with a TTL. */
  mayExpire = false;

  /** For each transaction that is not yet durable, the order of its first message. */
  private holds: Deque<number> | undefined;
  private workLeft = 0;
  /** A later run is arranged: after a read, after the dead letters ahead, or on the next turn. */
  private isWaiting = false;
  /** A lowered limit has left more to drop than one run takes, and later runs are arranged. */
  private isTrimming = false;
  private isStopped = false;
  private task: Task | undefined;
  private alarm: Alarm | undefined;

  constructor(
    private readonly queue: Queue,
    private readonly host: QueueHost,
  ) {}

  /** Does now what can be done now. */
  run(now: number, deliverAsOf = now): void {
    if (this.isStopped) return;
    this.workLeft = WORK_PER_TURN;
    if (!this.isWaiting && !this.queue.isPaused) this.deliver(deliverAsOf);
    if (this.queue.dropsHead) this.dropOverflow(now);
    if (this.mayExpire && !this.isWaiting) this.expire(now);
  }

  /** Runs at the end of the turn, so that a batch of acks or requeues is taken as a whole. */
  schedule(): void {
    this.task ??= new Task(this.continuation());
    this.host.context.scheduler.schedule(this.task);
  }

  /** Keeps back the messages from this order on, until `release`. */
  hold(order: number): void {
    this.holds ??= new Deque();
    this.holds.push(order);
  }

  /** Time spent held does not count against a consumer that was ready, or a TTL of 0 could never deliver. */
  release(heldAt: number): void {
    this.holds?.shift();
    if (this.holds?.length === 0) this.holds = undefined;
    this.run(this.host.context.clock.now(), heldAt);
  }

  /** The track whose head is delivered next. */
  next(): Track | undefined {
    return this.queue.ready.next(this.holds?.at(0));
  }

  /** For basic.get. Gives nothing if the next message is live, else a promise of when to ask again. */
  catchUp(): Promise<void> | undefined {
    if (!this.mayExpire) return undefined;
    const now = this.host.context.clock.now();
    this.run(now);
    const track = this.next();
    if (!track || !this.isExpired(track, now)) return undefined;
    return new Promise((resolve) => this.host.deadLetters.whenRoom(resolve));
  }

  stop(): void {
    this.isStopped = true;
    this.alarm?.cancel();
  }

  private deliver(now: number): void {
    const { queue } = this;
    for (let track = this.next(); track; track = this.next()) {
      const subscription = queue.consumers.nextWithRoom();
      if (!subscription) return;
      if (this.isExpired(track, now)) {
        if (!this.expireHead(track)) return;
        continue;
      }
      if (!this.isLoaded(track) || !this.spendWork(track)) return;
      queue.consumers.passTurn(subscription);
      queue.handOver(track, subscription.consumer, false);
    }
  }

  private expire(now: number): void {
    for (let track = this.firstToExpire(); track; track = this.firstToExpire()) {
      const due = this.dueOf(track);
      if (due > now) this.runBy(due);
      if (due > now || !this.expireHead(track)) return;
    }
  }

  /** Of all the tracks' heads, so that dead letters leave in the order in which they expired. */
  private firstToExpire(): Track | undefined {
    let first: Track | undefined;
    let firstDue = UNLIMITED;
    for (const track of this.queue.ready.tracks) {
      if (track.readyCount === 0 || this.isHeld(track)) continue;
      const due = this.dueOf(track);
      if (
        due < firstDue ||
        (first && due === firstDue && track.order(track.head) < first.order(first.head))
      ) {
        first = track;
        firstDue = due;
      }
    }
    return first;
  }

  private dueOf(track: Track): number {
    return track.expiresAt(track.head, this.queue.settings.messageTtl);
  }

  private expireHead(track: Track): boolean {
    const { deadLetters } = this.queue;
    if (deadLetters?.isEmpty === false) {
      deadLetters.whenEmpty(this.wait());
      return false;
    }
    if (deadLetters && !this.isLoaded(track)) return false;
    if (!this.spendWork(track)) return false;
    this.queue.discard(track, track.take(), 'expired');
    return true;
  }

  private dropOverflow(now: number): void {
    for (let left = this.isTrimming ? 2 : WORK_PER_TURN; this.queue.wouldOverflow(0, 0); left--) {
      if (left === 0) {
        this.trimLater();
        return;
      }
      // Expiry may be behind, and no live message should make room for a dead one.
      const expiring = this.mayExpire ? this.firstToExpire() : undefined;
      const expired = expiring && this.dueOf(expiring) <= now ? expiring : undefined;
      const track = expired ?? this.queue.ready.leastImportant();
      if (!track || this.isHeld(track)) return;
      this.queue.discard(track, track.take(), expired ? 'expired' : 'maxlen');
    }
  }

  private trimLater(): void {
    if (this.isTrimming) return;
    const { deadLetters } = this.host;
    const run = this.continuation();
    this.isTrimming = true;
    deadLetters.whenRoom(() => {
      this.isTrimming = false;
      if (deadLetters.isBehind) this.trimLater();
      else run();
    });
  }

  private isHeld(track: Track): boolean {
    return this.holds !== undefined && track.order(track.head) >= this.holds.at(0);
  }

  private isExpired(track: Track, now: number): boolean {
    return this.mayExpire && this.dueOf(track) < now;
  }

  private isLoaded(track: Track): boolean {
    const loading = track.loadHead();
    if (loading) void loading.then(this.wait());
    return !loading;
  }

  private spendWork(track: Track): boolean {
    if (this.workLeft <= 0) {
      this.host.context.scheduler.schedule(new Task(this.wait()));
      return false;
    }
    this.workLeft -= 1 + (track.bodySize(track.head) >> 10);
    return true;
  }

  /** Returns the callback that ends the wait. */
  private wait(): () => void {
    const run = this.continuation();
    this.isWaiting = true;
    return () => {
      this.isWaiting = false;
      run();
    };
  }

  private runBy(time: number): void {
    this.alarm ??= new Alarm(this.host.context.clock, this.continuation());
    this.alarm.ringBy(time);
  }

  private continuation(): () => void {
    const { context } = this.host;
    return guarded(context, () => this.run(context.clock.now()));
  }
}
