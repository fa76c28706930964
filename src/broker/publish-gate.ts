import { Alarm } from '../base/alarm.js';
import type { Clock } from '../base/clock.js';

const CHECK_MS = 10;
const CHECK_MS_WHEN_FULL = 50;

export type HoldReason = 'max-stored-bytes' | 'max-publish-rate';

/** Holds a vhost's publishers while it stores too much, or publishes faster than its token bucket fills. */
export class PublishGate {
  /** False for most vhosts, whose publishers then pay for nothing else here. */
  isLimited = false;

  private maxBytes = Number.POSITIVE_INFINITY;
  private rate = Number.POSITIVE_INFINITY;
  /** Up to a second's worth. */
  private tokens = 0;
  private filledAt = 0;
  private waiters: (() => void)[] = [];
  private readonly alarm: Alarm;

  constructor(
    private readonly clock: Clock,
    private readonly storedBytes: () => number,
  ) {
    this.alarm = new Alarm(clock, () => this.wake());
  }

  get isFull(): boolean {
    return this.storedBytes() >= this.maxBytes;
  }

  /** No publisher is held for a dead letter, so a chain of fanouts could multiply one without end. */
  get isFarOver(): boolean {
    return this.storedBytes() >= this.maxBytes * 2;
  }

  setLimits(limits: Partial<Record<HoldReason, number>>): void {
    this.maxBytes = limits['max-stored-bytes'] ?? Number.POSITIVE_INFINITY;
    this.rate = limits['max-publish-rate'] ?? Number.POSITIVE_INFINITY;
    this.isLimited = Number.isFinite(this.maxBytes) || Number.isFinite(this.rate);
  }

  /** Lets one message through, or says what holds it. */
  admit(): HoldReason | undefined {
    if (this.isFull) return 'max-stored-bytes';
    if (!Number.isFinite(this.rate)) return undefined;
    const now = this.clock.now();
    this.tokens = Math.min(this.tokens + (Math.max(now - this.filledAt, 0) * this.rate) / 1000, this.rate);
    this.filledAt = now;
    if (this.tokens < 1) return 'max-publish-rate';
    this.tokens--;
    return undefined;
  }

  /** Resolves when it is worth asking again. */
  wait(): Promise<void> {
    const tokenIn = Math.min(((1 - this.tokens) * 1000) / this.rate, 1000);
    this.alarm.ringBy(this.clock.now() + (this.isFull ? CHECK_MS_WHEN_FULL : Math.max(tokenIn, CHECK_MS)));
    return new Promise((resolve) => this.waiters.push(resolve));
  }

  stop(): void {
    this.alarm.cancel();
  }

  private wake(): void {
    const [first, ...others] = this.waiters;
    this.waiters = [];
    // The first to ask may take every token, so that place goes round.
    for (const waiter of others) waiter();
    first?.();
  }
}
