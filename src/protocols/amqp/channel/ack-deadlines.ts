import { Alarm } from '../../../base/alarm.js';
import type { Clock } from '../../../base/clock.js';
import { Deque } from '../../../base/deque.js';
import type { Delivery } from './unsettled.js';

/** Watches one consumer's deliveries for `x-consumer-timeout`. A consumer without a timeout has none of this. */
export class AckDeadlines {
  /** Oldest first. Settled ones go once they are at the front. */
  private readonly watched = new Deque<{ delivery: Delivery; at: number }>();
  private readonly alarm: Alarm;

  /**
   * @param running holds it while its alarm is set, for the channel to stop
   * @param onTimeout gets all that the consumer has not settled
   */
  constructor(
    private readonly clock: Clock,
    private readonly running: Set<AckDeadlines>,
    private readonly timeout: () => number,
    private readonly onTimeout: (deliveries: Delivery[]) => void,
  ) {
    this.alarm = new Alarm(clock, () => this.check());
  }

  watch(delivery: Delivery): void {
    const at = this.clock.now();
    this.dropSettled();
    this.watched.push({ delivery, at });
    this.ringBy(at + this.timeout());
  }

  stop(): void {
    this.alarm.cancel();
  }

  private ringBy(time: number): void {
    if (!this.alarm.isSet) this.running.add(this);
    this.alarm.ringBy(time);
  }

  private check(): void {
    this.running.delete(this);
    this.dropSettled();
    const oldest = this.watched.first();
    if (!oldest) return;
    const due = oldest.at + this.timeout();
    if (due > this.clock.now()) {
      this.ringBy(due);
      return;
    }
    const deliveries: Delivery[] = [];
    for (let next = this.watched.shift(); next; next = this.watched.shift()) {
      if (!next.delivery.isSettled) deliveries.push(next.delivery);
    }
    this.onTimeout(deliveries);
  }

  private dropSettled(): void {
    while (this.watched.first()?.delivery.isSettled) this.watched.shift();
  }
}
