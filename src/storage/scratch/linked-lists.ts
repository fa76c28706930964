import { PAGE_SIZE, PAGE_START, type Scratch } from './scratch.js';

/** A value, and the cell that comes after it. */
const CELL_SIZE = 16;
const CELLS = Math.floor((PAGE_SIZE - PAGE_START) / CELL_SIZE);
const NO_CELL = 0;

/** The two ends of one list of `LinkedLists`. */
export class LinkedList {
  first = NO_CELL;
  last = NO_CELL;

  get isEmpty(): boolean {
    return this.first === NO_CELL;
  }
}

/** First-in, first-out lists of numbers, whose cells are in scratch pages. A list takes two words of heap. */
export class LinkedLists {
  /** For each page, the cells in use. */
  private readonly inUse = new Map<number, number>();
  private nextCell = NO_CELL;

  constructor(private readonly scratch: Scratch) {}

  push(list: LinkedList, value: number): void {
    const cell = this.newCell();
    this.scratch.edit(pageOf(cell)).setFloat64(offsetOf(cell), value, true);
    if (list.isEmpty) list.first = cell;
    else this.scratch.edit(pageOf(list.last)).setFloat64(offsetOf(list.last) + 8, cell, true);
    list.last = cell;
  }

  /** The list must not be empty. */
  peek({ first }: LinkedList): number {
    return this.scratch.read(pageOf(first)).getFloat64(offsetOf(first), true);
  }

  shift(list: LinkedList): number {
    const value = this.peek(list);
    const page = pageOf(list.first);
    list.first = this.scratch.read(page).getFloat64(offsetOf(list.first) + 8, true);
    const left = (this.inUse.get(page) as number) - 1;
    this.inUse.set(page, left);
    if (left === 0 && (page !== pageOf(this.nextCell) || this.nextCell % CELLS === 0)) {
      this.inUse.delete(page);
      this.scratch.free(page);
    }
    return value;
  }

  /** Frees all cells. No list from before the call may be used again. */
  clear(): void {
    for (const page of this.inUse.keys()) this.scratch.free(page);
    this.inUse.clear();
    this.nextCell = NO_CELL;
  }

  private newCell(): number {
    if (this.nextCell % CELLS === 0) this.nextCell = this.scratch.create() * CELLS;
    const page = pageOf(this.nextCell);
    this.inUse.set(page, (this.inUse.get(page) ?? 0) + 1);
    return this.nextCell++;
  }
}

function pageOf(cell: number): number {
  return Math.floor(cell / CELLS);
}

function offsetOf(cell: number): number {
  return PAGE_START + (cell % CELLS) * CELL_SIZE;
}
