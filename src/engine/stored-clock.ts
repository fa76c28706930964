import type { Clock } from '../base/clock.js';
import type { DurableStore } from '../storage/durable-store.js';

const KEY = 'clock';
const SAVE_WHILE_BUSY_MS = 10_000;

/** What the times in a vhost's rows and definitions mean. */
interface ClockRecord {
  kind: 'clock';
  /** When this was written. */
  time: number;
  /** How far the writer's wall clock was ahead. */
  skew: number;
  /** The id of the writer's steady time, and how far the vhost's clock was ahead of that. */
  steadyId: string;
  offset: number;
}

/** Keeps a vhost's clock running evenly across steps of the wall clock, restarts and changes of leader. */
export class StoredClock {
  private saved: { time: number; skew: number; round: number };
  private unwatch: (() => void) | undefined;

  /** Sets the clock. */
  constructor(
    private readonly clock: Clock,
    private readonly store: DurableStore,
  ) {
    const stored = store.recoveredDefinition<ClockRecord>('clock');
    clock.offset += (stored ? resumedTime(clock, stored) : clock.wall()) - clock.now();
    this.saved = { time: clock.now(), skew: stored?.skew ?? 0, round: 0 };
  }

  start(onStep: () => void): void {
    const { clock, store } = this;
    // The next leader has to know whose clock the vhost ran on.
    if (store.isReplicated || clock.skew !== this.saved.skew) this.save();
    this.unwatch = clock.steady.watch(() => {
      const { time, skew, round } = this.saved;
      const hasStepped = clock.skew !== skew;
      const isOutdated = store.commits.durableRound > round && clock.now() >= time + SAVE_WHILE_BUSY_MS;
      if (hasStepped || isOutdated) this.save();
      if (hasStepped) onStep();
    });
  }

  stop(saves: boolean): void {
    if (this.unwatch && saves) this.save();
    this.unwatch?.();
    this.unwatch = undefined;
  }

  private save(): void {
    const { clock, store } = this;
    const { skew, offset, steady } = clock;
    const stored: ClockRecord = { kind: 'clock', time: clock.now(), skew, steadyId: steady.id, offset };
    this.saved = { time: stored.time, skew, round: store.commits.round };
    store.writeDefinition(KEY, stored, true);
  }
}

/** A node that knows the last leader's steady time goes on from that, since the two wall clocks may differ. */
function resumedTime(clock: Clock, { time, skew, steadyId, offset }: ClockRecord): number {
  const writersTime = clock.steady.timeOf(steadyId);
  // The wall clock may have been set back while nothing ran.
  return Math.max(writersTime === undefined ? clock.wall() - skew : writersTime + offset, time);
}
