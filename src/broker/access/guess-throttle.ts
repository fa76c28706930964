import type { Clock } from '../../base/clock.js';

const FREE_FAILURES = 3;
const FIRST_DELAY_MS = 100;
const LONGEST_DELAY_MS = 1000;
const LONGEST_WAIT_MS = 5000;
const FORGET_AFTER_MS = 60_000;
const MOST_SOURCES = 10_000;

interface Source {
  failures: number;
  lastAt: number;
  nextTurnAt: number;
}

/**
 * Slows password guessing. After a few failures, attempts from the same source take turns, right
 * and wrong ones alike: if only refusals were delayed, a quick success would give the answer away.
 */
export class GuessThrottle {
  /** Least recently failed first. */
  private readonly sources = new Map<string, Source>();

  constructor(private readonly clock: Clock) {}

  /** How long the attempt has to wait, or undefined if too many are waiting already. */
  takeTurn(key: string): number | undefined {
    const source = this.find(key);
    if (!source || source.failures < FREE_FAILURES) return 0;
    const now = this.clock.now();
    const gap = Math.min(FIRST_DELAY_MS * 2 ** (source.failures - FREE_FAILURES), LONGEST_DELAY_MS);
    const turn = Math.max(now, source.nextTurnAt) + gap;
    if (turn - now > LONGEST_WAIT_MS) return undefined;
    source.nextTurnAt = turn;
    return turn - now;
  }

  /** Counted before the answer is known, so that guesses sent all at once are slowed too. */
  countFailure(key: string): void {
    const source = this.find(key) ?? { failures: 0, lastAt: 0, nextTurnAt: 0 };
    source.failures++;
    source.lastAt = this.clock.now();
    this.sources.delete(key);
    this.sources.set(key, source);
    if (this.sources.size > MOST_SOURCES) this.sources.delete(this.sources.keys().next().value as string);
  }

  /** Takes back the failure that was counted for an attempt that succeeded. */
  uncount(key: string): void {
    const source = this.sources.get(key);
    if (source && --source.failures <= 0) this.sources.delete(key);
  }

  private find(key: string): Source | undefined {
    const source = this.sources.get(key);
    return source && this.clock.now() - source.lastAt < FORGET_AFTER_MS ? source : undefined;
  }
}
