import { type HashIndex, leadingBits } from './hash-index.js';
import { LinkedList, LinkedLists } from './linked-lists.js';
import type { Scratch } from './scratch.js';

const PART_BITS = 8;
/** A part's numbers go to its list this many at a time, so that they share scratch pages. */
const BATCH = 256;

/**
 * Bulk-loads a hash index, sorted by the hashes' leading bits. In any other order, an index that outgrows memory
 * would read a page from disk for each key.
 */
export class IndexLoader {
  private readonly lists: LinkedLists;
  private readonly parts = Array.from({ length: 2 ** PART_BITS }, () => ({
    list: new LinkedList(),
    batch: [] as number[],
  }));

  constructor(
    private readonly index: HashIndex,
    scratch: Scratch,
  ) {
    this.lists = new LinkedLists(scratch);
  }

  gather(key: string, value: number): void {
    const hash = this.index.hash(key);
    const part = this.parts[leadingBits(hash, PART_BITS)];
    if (part?.batch.push(hash, value) !== BATCH) return;
    for (const number of part.batch.splice(0)) this.lists.push(part.list, number);
  }

  /** Gives `add` the next pair that was gathered. Tells whether there are more. */
  drain(add: (hash: number, value: number) => void): boolean {
    const { lists, parts } = this;
    const part = parts.at(-1);
    if (!part) lists.clear();
    else if (!part.list.isEmpty) add(lists.shift(part.list), lists.shift(part.list));
    else if (part.batch.length > 0) add(...(part.batch.splice(-2) as [number, number]));
    else parts.pop();
    return part !== undefined;
  }
}
