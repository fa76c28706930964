/** Wakes whoever waits for some state to change. */
export class Condition {
  private waiters = new Set<() => void>();

  notify(): void {
    if (this.waiters.size === 0) return;
    const { waiters } = this;
    this.waiters = new Set();
    for (const waiter of waiters) waiter();
  }

  next(): Promise<void> {
    return new Promise((resolve) => this.waiters.add(resolve));
  }

  /** Tests `isTrue` after each `notify`. Resolves with false if the time runs out first. */
  async until(isTrue: () => boolean, ms: number): Promise<boolean> {
    let isLate = false;
    const timer = setTimeout(() => {
      isLate = true;
      this.notify();
    }, ms);
    try {
      while (!isTrue() && !isLate) await this.next();
      return isTrue();
    } finally {
      clearTimeout(timer);
    }
  }
}
