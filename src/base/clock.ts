import { SteadyTime, type TimeSource } from './steady-time.js';

const SYSTEM_TIME: TimeSource = { wall: () => Date.now(), monotonic: () => performance.now() };

/**
 * Time for durations and deadlines, in milliseconds. It equals the wall clock until that steps, so
 * a time that goes to or comes from a user passes through `toWall` or `fromWall`.
 */
export class Clock {
  /** How far it is ahead of the process's steady time. A vhost's clock is set to go on from its stored times. */
  offset = 0;

  constructor(
    private readonly source = SYSTEM_TIME,
    readonly steady = new SteadyTime(source),
  ) {}

  now(): number {
    return this.steady.now() + this.offset;
  }

  /** How far the wall clock is ahead of this one. */
  get skew(): number {
    this.steady.now();
    return this.steady.skew - this.offset;
  }

  wall(): number {
    return this.toWall(this.now());
  }

  toWall(time: number): number {
    return time + this.skew;
  }

  fromWall(time: number): number {
    return time - this.skew;
  }

  /** A time of this clock as the wall clock's date, in ISO 8601. */
  dateOf(time: number): string {
    return new Date(this.toWall(time)).toISOString();
  }

  /** A clock with the same steady time, and an offset of its own. */
  fork(): Clock {
    return new Clock(this.source, this.steady);
  }
}
