/** Numbers, smallest first. */
export class MinHeap {
  private readonly items: number[] = [];

  get size(): number {
    return this.items.length;
  }

  /** The heap must not be empty. */
  get smallest(): number {
    return this.at(0);
  }

  push(value: number): void {
    let hole = this.items.length;
    while (hole > 0) {
      const parent = (hole - 1) >> 1;
      if (this.at(parent) <= value) break;
      this.items[hole] = this.at(parent);
      hole = parent;
    }
    this.items[hole] = value;
  }

  pop(): number {
    const smallest = this.at(0);
    const moved = this.items.pop() as number;
    const size = this.items.length;
    if (size === 0) return smallest;
    let hole = 0;
    for (let child = 1; child < size; child = hole * 2 + 1) {
      if (child + 1 < size && this.at(child + 1) < this.at(child)) child++;
      if (moved <= this.at(child)) break;
      this.items[hole] = this.at(child);
      hole = child;
    }
    this.items[hole] = moved;
    return smallest;
  }

  /** The `count` smallest values that are `from` or more, in order. */
  smallestFrom(from: number, count: number): number[] {
    let found: number[] = [];
    let bound = Number.POSITIVE_INFINITY;
    const trim = (): number[] => found.sort((a, b) => a - b).slice(0, count);
    for (const value of this.items) {
      if (value < from || value > bound || found.push(value) < count * 2) continue;
      found = trim();
      bound = found.at(-1) as number;
    }
    return trim();
  }

  private at(index: number): number {
    return this.items[index] as number;
  }
}
