import { Alarm } from '../../base/alarm.js';
import { Task } from '../../base/scheduler.js';
import type { StorageContext } from '../storage-context.js';

/** How long a change may stay unwritten when nobody is waiting for it. */
const UNAWAITED_DELAY_MS = 10;

/**
 * Keeps one commit in flight, holding all that happened during the one before. A commit is cut
 * between steps of the event loop, so whatever one synchronous step changes is atomic.
 */
export class GroupCommit {
  /** Identifies the commit that will hold a change made now. */
  round = 1;
  /** The last round that is durable. */
  durableRound = 0;

  private waiters: (() => void)[] = [];
  /** A failed commit stays here, so that none can follow it. */
  private inFlight: Promise<void> | undefined;
  private isWanted = false;
  private isStopped = false;
  private readonly task = new Task(() => this.start());
  private readonly alarm: Alarm;

  /** @param commit writes what has changed, and resolves when that is durable */
  constructor(
    private readonly context: StorageContext,
    private readonly commit: () => Promise<void>,
  ) {
    this.alarm = new Alarm(context.clock, () => this.now());
  }

  get isIdle(): boolean {
    return !this.inFlight && !this.isWanted && !this.alarm.isSet;
  }

  /** Calls back once every change made so far is durable. After a failure it never does. */
  afterCommit(callback: () => void): void {
    this.waiters.push(callback);
    this.now();
  }

  now(): void {
    this.isWanted = true;
    if (!this.inFlight) this.context.scheduler.schedule(this.task);
  }

  soon(): void {
    if (!this.isWanted && !this.isStopped) this.alarm.ringBy(this.context.clock.now() + UNAWAITED_DELAY_MS);
  }

  /** Starts no more commits and waits for the one in flight. Tells whether all of them succeeded. */
  async stop(): Promise<boolean> {
    this.isStopped = true;
    this.alarm.cancel();
    await this.inFlight;
    return this.inFlight === undefined;
  }

  private start(): void {
    if (this.inFlight || this.isStopped || !this.isWanted) return;
    const waiters = this.waiters;
    this.waiters = [];
    const round = this.round++;
    this.inFlight = this.commit()
      .then(() => {
        this.inFlight = undefined;
        this.durableRound = round;
        for (const waiter of waiters) waiter();
        if (this.isWanted) this.now();
      })
      .catch(this.context.onFailure);
    // Only now: building the commit changes records too, and those are in it.
    this.isWanted = false;
    this.alarm.cancel();
  }
}
