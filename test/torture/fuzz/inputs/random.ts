/** A stream of choices for one case. It depends on nothing but the seed and the case's number. */
export class Random {
  private state: number;

  constructor(seed: number, index: number) {
    this.state = scramble(scramble(seed) + index);
  }

  below(limit: number): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    return Math.floor((scramble(this.state) / 2 ** 32) * limit);
  }

  oneIn(count: number): boolean {
    return this.below(count) === 0;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)];
  }

  /** Up to `most` items, perhaps none. */
  some<T>(most: number, make: () => T): T[] {
    return Array.from({ length: this.below(most + 1) }, make);
  }

  /** Long runs repeat, which is much cheaper and as good for a body. */
  bytes(length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    const fresh = Math.min(length, 23);
    for (let at = 0; at < fresh; at++) bytes[at] = this.below(256);
    return length > fresh ? bytes.fill(bytes.subarray(0, fresh), fresh) : bytes;
  }
}

function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return (twice ^ (twice >>> 16)) >>> 0;
}
