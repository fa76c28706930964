import type { Clock } from './clock.js';

/** setTimeout fires at once when given more than this. */
const LONGEST_TIMEOUT = 2 ** 31 - 1;

/** Fires at or before the earliest time asked for. The callback checks what is due, and sets the timer again. */
export class Timer {
  private timeout: NodeJS.Timeout | undefined;
  private due = Number.POSITIVE_INFINITY;

  constructor(
    private readonly clock: Clock,
    private readonly fire: () => void,
  ) {}

  get isSet(): boolean {
    return this.timeout !== undefined;
  }

  fireBy(time: number): void {
    if (time >= this.due) return;
    this.cancel();
    this.due = time;
    const wait = Math.min(Math.max(time - this.clock.now(), 0), LONGEST_TIMEOUT);
    this.timeout = setTimeout(() => {
      this.cancel();
      this.fire();
    }, wait);
  }

  cancel(): void {
    clearTimeout(this.timeout);
    this.timeout = undefined;
    this.due = Number.POSITIVE_INFINITY;
  }
}
