import { type QueueSettings, UNLIMITED } from '../../arguments/queue-settings.js';
import type { SideTracks } from '../tracks/side-tracks.js';
import type { ReadyMessages } from './ready-messages.js';

interface LimitedQueue {
  readonly settings: QueueSettings;
  readonly ready: ReadyMessages;
  readonly setAside: readonly SideTracks[];
}

/** `x-max-length` and `x-max-length-bytes`, with what `x-overflow` does at them. */
export class LengthLimit {
  dropsHead = false;
  refusesOverflow = false;

  constructor(private readonly queue: LimitedQueue) {}

  configure({ maxLength, maxBytes, overflow }: QueueSettings): void {
    const isLimited = maxLength !== UNLIMITED || maxBytes !== UNLIMITED;
    this.dropsHead = isLimited && overflow === 'drop-head';
    this.refusesOverflow = isLimited && !this.dropsHead;
  }

  /** A queue that refuses publishes also counts what it has set aside, or it would take any number while consumers fail. */
  wouldOverflow(count: number, bytes: number): boolean {
    const { queue } = this;
    let allCount = queue.ready.count + count;
    let allBytes = queue.ready.bytes + bytes;
    if (this.refusesOverflow) {
      for (const tracks of queue.setAside) {
        allCount += tracks.count;
        allBytes += tracks.bytes;
      }
    }
    return allCount > queue.settings.maxLength || allBytes > queue.settings.maxBytes;
  }

  wouldRefuse(count: number, bytes: number): boolean {
    return this.refusesOverflow && this.wouldOverflow(count, bytes);
  }
}
