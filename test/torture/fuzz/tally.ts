/** Counts what the cases reached, which shows whether they got past the first check. */
export class Tally {
  readonly counts: Record<string, number> = {};

  add(what: string, count = 1): void {
    this.counts[what] = (this.counts[what] ?? 0) + count;
  }

  toString(): string {
    return Object.keys(this.counts)
      .sort()
      .map((what) => `${what}: ${this.counts[what]}`)
      .join(', ');
  }
}
