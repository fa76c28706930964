const SMALLEST = 4;
/** A ring up to this size is kept when it empties, so that steady traffic does not regrow it. */
const KEPT_WHEN_EMPTY = 16_384;

/** A first-in, first-out ring with access by index. */
export class Deque<T> {
  private items: (T | undefined)[] = new Array(SMALLEST).fill(undefined);
  private mask = SMALLEST - 1;
  private head = 0;
  length = 0;

  push(item: T): void {
    if (this.length > this.mask) this.resize(this.length * 2);
    this.items[(this.head + this.length++) & this.mask] = item;
  }

  /** Undefined when empty. */
  first(): T | undefined {
    return this.items[this.head];
  }

  shift(): T | undefined {
    if (this.length === 0) return undefined;
    const item = this.items[this.head];
    this.items[this.head] = undefined;
    this.head = (this.head + 1) & this.mask;
    if (--this.length === 0 && this.mask >= KEPT_WHEN_EMPTY) this.resize(SMALLEST);
    return item;
  }

  /** The index must be below `length`. */
  at(index: number): T {
    return this.items[(this.head + index) & this.mask] as T;
  }

  set(index: number, item: T): void {
    this.items[(this.head + index) & this.mask] = item;
  }

  retain(keep: (item: T) => boolean): void {
    for (let left = this.length; left > 0; left--) {
      const item = this.shift() as T;
      if (keep(item)) this.push(item);
    }
  }

  private resize(capacity: number): void {
    const items = new Array<T | undefined>(capacity).fill(undefined);
    for (let index = 0; index < this.length; index++) items[index] = this.at(index);
    this.items = items;
    this.mask = capacity - 1;
    this.head = 0;
  }
}
