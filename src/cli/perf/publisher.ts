import type { Chunk } from '../../base/chunk.js';
import type { Connection, FrameTap } from '../../client/connection.js';
import { FrameType } from '../../protocols/amqp/codec/frame.js';
import {
  BASIC_ACK,
  readAckMultiple,
  readAckTag,
  readMethodId,
} from '../../protocols/amqp/codec/hot-methods.js';
import type { Confirms } from './confirms.js';
import { stampOf } from './latency.js';
import type { MessageRing } from './message-ring.js';
import type { Schedule } from './pace.js';

/** A publishing connection. It sends batches from its ring, and takes the confirms. */
export class Publisher implements FrameTap {
  published = 0;
  schedule: Schedule | undefined;

  private isWriting = false;
  /** The time of the current read from the socket, taken when it is first needed. */
  private readAt: number | undefined;

  /** @param onProgress called when there may be room to publish more */
  constructor(
    private readonly connection: Connection,
    private readonly ring: MessageRing,
    readonly confirms: Confirms | undefined,
    private readonly onProgress: () => void,
  ) {
    connection.tap = this;
  }

  /** Brings `published` towards `total`, as far as one write and the schedule allow. */
  publishUpTo(total: number): void {
    // Stamps go into the ring itself, so the socket must be done with it first.
    if (this.isWriting || total <= this.published) return;
    const { ring, schedule, confirms, published } = this;
    const now = performance.now();
    const due = schedule ? Math.min(schedule.countDueBy(now), total) : total;
    const count = Math.min(due - published, ring.untilWrap);
    if (count <= 0) return;

    for (let offset = 0; offset < count; offset++) {
      // Counting from the intended time keeps a stall from hiding the messages that it held up.
      const stamp = stampOf(schedule ? schedule.timeOf(published + offset) : now);
      ring.stamp(offset, stamp);
      confirms?.expect(stamp);
    }
    this.published += count;
    this.isWriting = true;
    this.connection.sendFrames(ring.take(count), this.onWritten);
  }

  takeFrame(type: number, _channel: number, chunk: Chunk, start: number, end: number): boolean {
    if (!this.confirms || type !== FrameType.method || readMethodId(chunk, start, end) !== BASIC_ACK)
      return false;
    this.readAt ??= stampOf(performance.now());
    this.confirms.confirm(readAckTag(chunk, start, end), readAckMultiple(chunk, start), this.readAt);
    return true;
  }

  afterRead(): void {
    this.readAt = undefined;
    this.onProgress();
  }

  private readonly onWritten = (): void => {
    this.isWriting = false;
    // Not at once: writes that keep succeeding would starve the reads and the timers.
    setImmediate(this.onProgress);
  };
}
