import { randomUUID } from 'node:crypto';

/** A smaller difference between the wall clock and the monotonic clock is rounding or drift, and is not a step. */
const LEAST_STEP_MS = 20;
/** How often to check for a step of the wall clock, which an idle process would otherwise miss. */
const LOOK_EVERY_MS = 500;
const MOST_PEERS = 256;

export interface TimeSource {
  wall(): number;
  monotonic(): number;
}

/** One process's steady time, as it tells another. */
export interface TimeReading {
  id: string;
  time: number;
}

/** Milliseconds that start as the wall clock's, and go on evenly when that is set forward or back. */
export class SteadyTime {
  readonly id = randomUUID();
  /** How far the wall clock has stepped since the start, as of the last `now`. */
  skew = 0;

  private current = 0;
  private latest = 0;
  /** The steady time at which the monotonic source was zero. */
  private readonly origin: number;
  private readonly watchers = new Set<() => void>();
  private timer: NodeJS.Timeout | undefined;
  /** How far other processes' steady times are ahead of this one, by their ids. */
  private readonly leads = new Map<string, number>();

  constructor(private readonly source: TimeSource) {
    const { wall, monotonic } = readTogether(source);
    this.origin = wall - monotonic;
  }

  /** It is read once per synchronous run of code, so all that such a run does happens at one time. */
  now(): number {
    return this.current || this.read();
  }

  /** Calls the watcher soon after each step, and twice a second. Returns the function that ends that. */
  watch(watcher: () => void): () => void {
    this.watchers.add(watcher);
    this.timer ??= setInterval(this.callWatchers, LOOK_EVERY_MS).unref();
    return () => {
      if (!this.watchers.delete(watcher) || this.watchers.size > 0) return;
      clearInterval(this.timer);
      this.timer = undefined;
    };
  }

  reading(): TimeReading {
    return { id: this.id, time: this.now() };
  }

  /** Records another process's time. Network delay makes that seem earlier than it is, but never later. */
  hear(reading: TimeReading | undefined): void {
    const { leads } = this;
    if (!reading) return;
    leads.delete(reading.id);
    leads.set(reading.id, reading.time - this.now());
    for (const id of leads.keys()) if (leads.size > MOST_PEERS) leads.delete(id);
  }

  /** What another process's steady time is now, or would be if it still ran. Nothing if it was never heard. */
  timeOf(id: string): number | undefined {
    const lead = id === this.id ? 0 : this.leads.get(id);
    return lead === undefined ? undefined : this.now() + lead;
  }

  private read(): number {
    let wall = this.source.wall();
    if (this.stepBetween(wall, this.source.monotonic()) !== 0) wall = this.confirmStep();
    this.current = this.latest = Math.max(wall - this.skew, this.latest);
    void Promise.resolve().then(this.forget);
    return this.current;
  }

  private stepBetween(wall: number, monotonic: number): number {
    const difference = wall - this.skew - this.origin - monotonic;
    return Math.abs(difference) > LEAST_STEP_MS ? Math.round(difference) : 0;
  }

  /** Returns the wall clock's time. */
  private confirmStep(): number {
    const { wall, monotonic } = readTogether(this.source);
    const step = this.stepBetween(wall, monotonic);
    this.skew += step;
    if (step !== 0) queueMicrotask(this.callWatchers);
    return wall;
  }

  private readonly forget = (): void => {
    this.current = 0;
  };

  private readonly callWatchers = (): void => {
    for (const watcher of this.watchers) watcher();
  };
}

/** A pause of the process between the two readings would look like a step. */
function readTogether(source: TimeSource): { wall: number; monotonic: number } {
  for (;;) {
    const monotonic = source.monotonic();
    const wall = source.wall();
    if (source.monotonic() - monotonic < 1) return { wall, monotonic };
  }
}
