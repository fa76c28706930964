import { Deque } from '../../base/deque.js';
import type { Latency } from './latency.js';

/** The publishes of a channel that await a confirm. Confirms may come in any order. */
export class Confirms {
  confirmed = 0;

  /** Send times from `firstTag` on. A message confirmed ahead of its turn leaves a hole. */
  private readonly stamps = new Deque<number | undefined>();
  private firstTag = 1;

  constructor(private readonly latency: Latency) {}

  expect(stamp: number): void {
    this.stamps.push(stamp);
  }

  confirm(tag: number, multiple: boolean, now: number): void {
    const { stamps } = this;
    const last = tag - this.firstTag;
    if (last >= stamps.length)
      throw new Error(`the broker confirmed message ${tag}, which was not published`);
    if (multiple) for (let index = 0; index <= last; index++) this.settle(index, now);
    else if (last < 0 || !this.settle(last, now))
      throw new Error(`the broker confirmed message ${tag} twice`);

    for (; stamps.length > 0 && stamps.first() === undefined; this.firstTag++) stamps.shift();
  }

  private settle(index: number, now: number): boolean {
    const stamp = this.stamps.at(index);
    if (stamp === undefined) return false;
    this.stamps.set(index, undefined);
    this.latency.record(stamp, now);
    this.confirmed++;
    return true;
  }
}
