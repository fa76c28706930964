import { type HashIndex, leadingBits } from './hash-index.js';
import { Line, Lines } from './lines.js';
import type { Scratch } from './scratch.js';

const PART_BITS = 8;
/** A part's numbers are lined up this many at a time, so that they lie together. */
const BATCH = 256;

/** Fills an index one part of the hashes after another. In any other order, one that outgrows memory reads a page for each key. */
export class IndexLoader {
  private readonly lines: Lines;
  private readonly parts = Array.from({ length: 2 ** PART_BITS }, () => ({
    line: new Line(),
    batch: [] as number[],
  }));

  constructor(
    private readonly index: HashIndex,
    scratch: Scratch,
  ) {
    this.lines = new Lines(scratch);
  }

  gather(key: string, value: number): void {
    const hash = this.index.hash(key);
    const part = this.parts[leadingBits(hash, PART_BITS)];
    if (part?.batch.push(hash, value) !== BATCH) return;
    for (const number of part.batch.splice(0)) this.lines.push(part.line, number);
  }

  /** Gives `add` the next pair that was gathered. Tells whether there are more. */
  drain(add: (hash: number, value: number) => void): boolean {
    const { lines, parts } = this;
    const part = parts.at(-1);
    if (!part) lines.clear();
    else if (!part.line.isEmpty) add(lines.shift(part.line), lines.shift(part.line));
    else if (part.batch.length > 0) add(...(part.batch.splice(-2) as [number, number]));
    else parts.pop();
    return part !== undefined;
  }
}
