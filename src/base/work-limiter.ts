import { Deque } from './deque.js';

/** Runs asynchronous work in order of arrival, at most so many at a time. */
export class WorkLimiter {
  private readonly queue = new Deque<() => void>();

  constructor(private freeSlots: number) {}

  get waiting(): number {
    return this.queue.length;
  }

  async run<T>(work: () => Promise<T>): Promise<T> {
    if (this.freeSlots > 0) this.freeSlots--;
    else await new Promise<void>((resolve) => this.queue.push(resolve));
    try {
      return await work();
    } finally {
      const next = this.queue.shift();
      if (next) next();
      else this.freeSlots++;
    }
  }
}
