import type { Clock } from './clock.js';

/** setTimeout fires at once when given more than this. */
const LONGEST_TIMEOUT = 2 ** 31 - 1;

/** Rings at or before the earliest time asked for. Whoever it wakes checks what is due and sets it again. */
export class Alarm {
  private timer: NodeJS.Timeout | undefined;
  private due = Number.POSITIVE_INFINITY;

  constructor(
    private readonly clock: Clock,
    private readonly ring: () => void,
  ) {}

  get isSet(): boolean {
    return this.timer !== undefined;
  }

  ringBy(time: number): void {
    if (time >= this.due) return;
    this.cancel();
    this.due = time;
    const wait = Math.min(Math.max(time - this.clock.now(), 0), LONGEST_TIMEOUT);
    this.timer = setTimeout(() => {
      this.cancel();
      this.ring();
    }, wait);
  }

  cancel(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.due = Number.POSITIVE_INFINITY;
  }
}
