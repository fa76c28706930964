/** Wall-clock milliseconds, read once per synchronous step: all that a step does happens at one time. */
export class Clock {
  private current = 0;
  private readonly forget = (): void => {
    this.current = 0;
  };

  constructor(private readonly source: () => number = Date.now) {}

  now(): number {
    if (this.current === 0) {
      this.current = this.source();
      void Promise.resolve().then(this.forget);
    }
    return this.current;
  }
}
