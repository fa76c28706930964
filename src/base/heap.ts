export interface HeapItem {
  /** Kept by the heap. */
  heapIndex: number;
}

/** A binary heap, whose items' keys may change while they are in it. */
export class Heap<T extends HeapItem> {
  private items: T[] = [];

  constructor(private readonly isBefore: (a: T, b: T) => boolean) {}

  get size(): number {
    return this.items.length;
  }

  get first(): T | undefined {
    return this.items[0];
  }

  push(item: T): void {
    item.heapIndex = this.items.push(item) - 1;
    this.update(item);
  }

  remove(item: T): void {
    const last = this.items.pop() as T;
    if (last === item) return;
    this.place(last, item.heapIndex);
    this.update(last);
  }

  /** The item's key has changed. */
  update(item: T): void {
    const { items } = this;
    let hole = item.heapIndex;
    for (let parent = (hole - 1) >> 1; hole > 0; hole = parent, parent = (hole - 1) >> 1) {
      if (!this.isBefore(item, items[parent] as T)) break;
      this.place(items[parent] as T, hole);
    }
    for (let child = hole * 2 + 1; child < items.length; hole = child, child = hole * 2 + 1) {
      if (child + 1 < items.length && this.isBefore(items[child + 1] as T, items[child] as T)) child++;
      if (!this.isBefore(items[child] as T, item)) break;
      this.place(items[child] as T, hole);
    }
    this.place(item, hole);
  }

  /** In no order. */
  toArray(): T[] {
    return [...this.items];
  }

  clear(): void {
    this.items = [];
  }

  private place(item: T, index: number): void {
    this.items[index] = item;
    item.heapIndex = index;
  }
}
