import type { Clock } from '../../base/clock.js';
import { Timer } from '../../base/timer.js';
import type { Delivery } from './unsettled.js';

/** Watches one consumer's deliveries for `x-consumer-timeout`. A consumer without a timeout has none of this. */
export class AckDeadlines {
  /** Each unsettled delivery with its time, oldest first. */
  private readonly watched = new Map<Delivery, number>();
  private readonly timer: Timer;

  /**
   * @param running the channel's set of deadlines whose timers are set, so that closing can stop them
   * @param onTimeout gets all the consumer's unsettled deliveries
   */
  constructor(
    private readonly clock: Clock,
    private readonly running: Set<AckDeadlines>,
    private readonly timeout: () => number,
    private readonly onTimeout: (deliveries: Delivery[]) => void,
  ) {
    this.timer = new Timer(clock, () => this.check());
  }

  watch(delivery: Delivery): void {
    if (!this.watched.has(delivery)) this.watched.set(delivery, this.clock.now());
    if (!this.timer.isSet) this.arm();
  }

  forget(delivery: Delivery): void {
    this.watched.delete(delivery);
  }

  /** Sets the timer for the oldest delivery. Call it again when the timeout has changed. */
  arm(): void {
    this.timer.fireBy(this.due());
    if (this.timer.isSet) this.running.add(this);
  }

  stop(): void {
    this.timer.cancel();
  }

  private due(): number {
    return (this.watched.values().next().value ?? Number.POSITIVE_INFINITY) + this.timeout();
  }

  private check(): void {
    this.running.delete(this);
    if (this.due() > this.clock.now()) this.arm();
    else this.onTimeout([...this.watched.keys()]);
  }
}
