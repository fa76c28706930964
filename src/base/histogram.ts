/** Upper bounds in seconds. */
const BOUNDS = [
  0.00025,
  0.0005,
  0.001,
  0.0025,
  0.005,
  0.01,
  0.025,
  0.05,
  0.1,
  0.25,
  1,
  5,
  Number.POSITIVE_INFINITY,
];

/** How long something took. Each bucket counts all the times up to its bound. */
export class DurationHistogram {
  readonly buckets = BOUNDS.map((bound) => ({ bound, count: 0 }));
  count = 0;
  sum = 0;

  async measure(work: Promise<void>): Promise<void> {
    const start = performance.now();
    await work;
    const seconds = (performance.now() - start) / 1000;
    this.count++;
    this.sum += seconds;
    for (const bucket of this.buckets) if (seconds <= bucket.bound) bucket.count++;
  }
}
