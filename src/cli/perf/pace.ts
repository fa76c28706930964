/** Timers are only this exact. */
const TIMER_ERROR_MS = 2;
/** Nothing is read during a blocking sleep, so this much can be added to a latency. */
const LONGEST_SLEEP_MS = 0.05;

/** When each of a publisher's messages is due at a steady rate, on the clock of `performance.now`. */
export class Schedule {
  constructor(
    private readonly start: number,
    private readonly intervalMs: number,
  ) {}

  timeOf(index: number): number {
    return this.start + index * this.intervalMs;
  }

  countDueBy(time: number): number {
    return Math.floor((time - this.start) / this.intervalMs) + 1;
  }
}

/**
 * Calls `tick` at each time of a schedule, and returns the function that stops it. Latency counts
 * from those times, so a late timer would be blamed on the broker, while spinning would take a
 * core from it. Short blocking sleeps between turns of the event loop avoid both.
 */
export function tickOn(schedule: Schedule, tick: () => void): () => void {
  const neverSet = new Int32Array(new SharedArrayBuffer(4));
  let timer: NodeJS.Timeout | undefined;
  let isStopped = false;
  let due = 0;

  const turn = (): void => {
    if (isStopped) return;
    const wait = due - performance.now();
    if (wait > TIMER_ERROR_MS) {
      timer = setTimeout(turn, wait - TIMER_ERROR_MS);
      return;
    }
    if (wait > 0) Atomics.wait(neverSet, 0, 0, Math.min(wait, LONGEST_SLEEP_MS));
    const now = performance.now();
    if (now >= due) {
      due = schedule.timeOf(schedule.countDueBy(now));
      tick();
    }
    setImmediate(turn);
  };
  turn();

  return () => {
    isStopped = true;
    clearTimeout(timer);
  };
}
