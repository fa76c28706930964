import { Deque } from '../base/deque.js';
import { messageOf } from '../base/errors.js';
import type { Channel } from '../client/channel.js';
import type { RawMessage } from '../client/message.js';

const BYTES_PER_MESSAGE = 512;
const PARK_AGAIN_MS = 1000;

/** A delivery that the shovel is responsible for. */
export interface Pending {
  readonly tag: number;
  readonly delivery: RawMessage;
  /** The memory that it is charged with. */
  readonly size: number;
  /** The delivery as it is to be published. */
  outgoing: RawMessage;
  /** At the source. */
  isAcked: boolean;
  /** It is confirmed or parked. */
  isSafe: boolean;
}

interface Options {
  /** With more in memory the source is not read, since a prefetch counts messages of any size. */
  readonly mostBytes: number;
  /** Throws if there is no room. */
  park(delivery: RawMessage, reason: string): Promise<void>;
  /** @param passed the latest delivery that has no unsafe one before it, if that has changed */
  onSafe(count: number, passed: RawMessage | undefined): void;
}

/** Keeps each delivery until it is confirmed by the destination or parked, and then acks it at the source. */
export class PendingMessages {
  /** How many are not safe yet. */
  count = 0;
  /** Those that are parked, and wait for the disk. */
  readonly syncing = new Set<Pending>();
  /** Why messages cannot be parked, while that is so. */
  parkingProblem: string | undefined;
  private readonly inOrder = new Deque<Pending>();
  private readonly newlySafe: Pending[] = [];
  private readonly toPark = new Deque<{ item: Pending; reason: string }>();
  private timer: NodeJS.Timeout | undefined;
  private bytes = 0;
  /** The source connection's `bytesRead` at the last delivery. */
  private chargedUpTo: number;
  private isStopped = false;

  constructor(
    private readonly source: Channel,
    private readonly options: Options,
  ) {
    this.chargedUpTo = source.connection.bytesRead;
  }

  get isFull(): boolean {
    return this.bytes > this.options.mostBytes;
  }

  take(tag: number, delivery: RawMessage, isAcked: boolean): Pending {
    const { connection } = this.source;
    // A delivery keeps the whole buffers that it was read into, so the other frames in them count too.
    const size = connection.bytesRead - this.chargedUpTo + BYTES_PER_MESSAGE;
    this.chargedUpTo = connection.bytesRead;
    const item = { tag, delivery, size, outgoing: delivery, isAcked, isSafe: false };
    this.inOrder.push(item);
    this.count++;
    this.bytes += size;
    if (this.isFull) connection.setPaused(true);
    return item;
  }

  /** Call `ackSafe` after a batch of these. */
  markSafe(item: Pending): void {
    item.isSafe = true;
    this.count--;
    this.newlySafe.push(item);
  }

  ackSafe(): void {
    const { inOrder, source } = this;
    const safe = this.newlySafe.splice(0);
    if (this.isStopped) return;
    let passed: Pending | undefined;
    let upTo = 0;
    while (inOrder.first()?.isSafe) {
      passed = inOrder.shift() as Pending;
      this.bytes -= passed.size;
      if (!passed.isAcked) upTo = passed.tag;
    }
    if (upTo > 0) source.ack(upTo, true);
    for (const item of safe) {
      if (!item.isAcked && item.tag > upTo) source.ack(item.tag, false);
      item.isAcked = true;
    }
    if (!this.isFull) source.connection.setPaused(false);
    this.options.onSafe(safe.length, passed?.delivery);
  }

  park(item: Pending, reason: string): void {
    this.toPark.push({ item, reason });
    if (!this.timer) this.parkWaiting();
  }

  /** Gives the deliveries that are not safe, and that the source no longer has. */
  stop(): RawMessage[] {
    const orphans = [];
    this.isStopped = true;
    clearTimeout(this.timer);
    for (let item = this.inOrder.shift(); item; item = this.inOrder.shift())
      if (item.isAcked && !item.isSafe && !this.syncing.has(item)) orphans.push(item.delivery);
    return orphans;
  }

  private parkWaiting(): void {
    this.timer = this.parkingProblem = undefined;
    for (let next = this.toPark.first(); next && !this.isStopped; next = this.toPark.first()) {
      const { item, reason } = next;
      try {
        this.awaitSync(item, this.options.park(item.delivery, reason));
        this.toPark.shift();
      } catch (error) {
        this.parkingProblem = `a message cannot be parked, since ${messageOf(error)}; it was refused: ${reason}`;
        this.timer = setTimeout(() => this.parkWaiting(), PARK_AGAIN_MS);
        return;
      }
    }
  }

  private awaitSync(item: Pending, synced: Promise<void>): void {
    this.syncing.add(item);
    synced
      .then(() => {
        this.syncing.delete(item);
        this.markSafe(item);
        this.ackSafe();
      })
      .catch(this.source.connection.fail);
  }
}
