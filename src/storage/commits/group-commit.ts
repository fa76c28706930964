import { Deque } from '../../base/deque.js';
import { Task } from '../../base/scheduler.js';
import { Timer } from '../../base/timer.js';
import { guarded, type StorageContext } from '../storage-context.js';
import type { Replication } from './commit.js';

/** How long a change may stay unwritten when nobody is waiting for it. */
const UNAWAITED_DELAY_MS = 10;
/** Channels come and go while a round is deferred, and each leaves a callback. */
const MOST_WAITERS_DEFERRED = 10_000;

/** Commits that a leader may have written beyond those that its followers have. */
const MOST_UNREPLICATED = 4;

interface WrittenRound {
  round: number;
  sequence: number;
  waiters: (() => void)[];
}

export interface Committer {
  /** Whether every unflushed message came after every other change, so that a commit may end before them. */
  readonly mayLeaveUnflushed: boolean;
  /** Whether a commit is needed although nothing may have changed. */
  readonly needsLeadershipCheck: boolean;
  /** Writes what has changed. Resolves with the last commit's number, when that is on this disk. */
  commit(leavesUnflushed: boolean, isAwaited: boolean): Promise<number>;
}

/**
 * Keeps one commit in flight, holding all that happened during the one before. A commit is cut
 * between steps of the event loop, so whatever one synchronous step changes is atomic.
 */
export class GroupCommit {
  /** Identifies the commit that will hold a change made now. */
  round = 1;
  /** The last round that is durable. */
  durableRound = 0;
  /** A failed commit stays here, so that none can follow it. */
  inFlight: Promise<void> | undefined;

  private waiters: (() => void)[] = [];
  /** On this disk, and not yet on the other nodes'. */
  private readonly written = new Deque<WrittenRound>();
  private isWanted = false;
  /** Changes that nobody awaits have had their delay. */
  private isDue = false;
  private hasDeferred = false;
  private isStopped = false;
  private readonly task = new Task(() => this.start());
  private readonly timer: Timer;

  constructor(
    private readonly context: StorageContext,
    private readonly committer: Committer,
    private readonly replication: Replication | undefined,
  ) {
    if (replication) replication.onCommitted = guarded(context, () => this.endRounds());
    this.timer = new Timer(context.clock, () => {
      this.isDue = true;
      context.scheduler.schedule(this.task);
    });
  }

  get isIdle(): boolean {
    const isWriting = this.inFlight !== undefined || this.written.length > 0;
    const isPending = this.isWanted || this.isDue || this.hasDeferred || this.timer.isSet;
    return !isWriting && !isPending && !this.committer.needsLeadershipCheck;
  }

  get isDeferred(): boolean {
    return this.hasDeferred && !this.isWanted && !this.isStopped;
  }

  /** Calls back once every change made so far is durable. After a failure it never does. */
  afterCommit(callback: () => void): void {
    this.waiters.push(callback);
    this.now();
  }

  /** The same, for a caller that sees to it that a commit comes. */
  afterRound(callback: () => void): void {
    if (this.waiters.push(callback) >= MOST_WAITERS_DEFERRED) this.now();
  }

  /** There are changes for which no commit is asked yet. */
  defer(): void {
    this.hasDeferred = true;
  }

  now(): void {
    this.isWanted = true;
    if (!this.inFlight) this.context.scheduler.schedule(this.task);
  }

  soon(): void {
    if (!this.isWanted && !this.isDue && !this.isStopped)
      this.timer.fireBy(this.context.clock.now() + UNAWAITED_DELAY_MS);
  }

  /** Starts no more commits and waits for the one in flight. Tells whether all of them succeeded. */
  async stop(): Promise<boolean> {
    this.isStopped = true;
    this.timer.cancel();
    await this.inFlight;
    return this.inFlight === undefined;
  }

  private start(): void {
    if (this.inFlight || this.isStopped || !(this.isWanted || this.isDue)) return;
    if (this.waitsForFollowers()) return;
    // Otherwise the acks of what one commit wrote would make the next write more, without end.
    const leavesUnflushed = this.isDeferred && this.committer.mayLeaveUnflushed;
    const waiters = leavesUnflushed ? [] : this.waiters.splice(0);
    const round = leavesUnflushed ? this.durableRound : this.round++;
    this.inFlight = this.committer
      .commit(leavesUnflushed, waiters.length > 0)
      .then((sequence) => {
        this.inFlight = undefined;
        this.written.push({ round, sequence, waiters });
        this.endRounds();
      })
      .catch(this.context.onFailure);
    // Only now: building the commit changes records too, and those are in it.
    this.isWanted = this.isDue = false;
    this.hasDeferred = leavesUnflushed;
    this.timer.cancel();
  }

  /** A commit goes out behind another only after a delay, in which it grows, and what is acked need not be sent. */
  private waitsForFollowers(): boolean {
    if (this.written.length === 0) return false;
    if (!this.isDue) this.timer.fireBy(this.context.clock.now() + UNAWAITED_DELAY_MS);
    return !this.isDue || this.written.length >= MOST_UNREPLICATED;
  }

  /** The one step that declares commits durable. */
  private endRounds(): void {
    const { written } = this;
    const committed = this.replication?.committed ?? Number.POSITIVE_INFINITY;
    for (let first = written.first(); first && first.sequence <= committed; first = written.first()) {
      written.shift();
      this.durableRound = first.round;
      for (const waiter of first.waiters) waiter();
    }
    if (this.isWanted || this.isDue) this.context.scheduler.schedule(this.task);
  }
}
