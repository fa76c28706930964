import type { Logger } from 'pino';
import { FreeSpace } from '../base/free-space.js';

/** Faster than the broker can write, so that the limit is never passed by much between two checks. */
const FASTEST_BYTES_PER_MS = 1024 * 1024;
const CHECK_MS = { least: 50, most: 5000, whileOn: 250 };
/** It clears a little above the limit, so that it does not flap. */
const CLEAR_FACTOR = 1.1;

/** On while the data folder's disk is nearly full. Publishers are then blocked, and consumers can still drain. */
export class DiskAlarm {
  isOn = false;

  private readonly space: FreeSpace;
  private timer: NodeJS.Timeout | undefined;
  private isStopped = false;

  constructor(
    path: string,
    readonly limit: number,
    private readonly logger: Logger,
  ) {
    this.space = new FreeSpace(path);
  }

  freeBytes(): Promise<number> {
    return this.space.bytes();
  }

  /** The free bytes above the limit. */
  async room(): Promise<number> {
    return (await this.freeOrUnlimited()) - this.limit;
  }

  /** Checks now, and from then on more often the less space is free. */
  async watch(): Promise<void> {
    const free = await this.freeOrUnlimited();
    if (this.isStopped) return;
    const isOn = free < this.limit * (this.isOn ? CLEAR_FACTOR : 1);
    if (isOn !== this.isOn) {
      this.isOn = isOn;
      if (isOn) this.logger.error({ free, limit: this.limit }, 'low on disk; publishers are blocked');
      else this.logger.info({ free, limit: this.limit }, 'disk space is back; publishers go on');
    }
    const wait = Math.min(
      Math.max((free - this.limit) / FASTEST_BYTES_PER_MS, CHECK_MS.least),
      CHECK_MS.most,
    );
    this.timer = setTimeout(() => this.watch(), isOn ? CHECK_MS.whileOn : wait).unref();
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.timer);
  }

  /** If the system cannot tell the free space, only a failing write shows that the disk is full. */
  private freeOrUnlimited(): Promise<number> {
    return this.freeBytes().catch(() => Number.POSITIVE_INFINITY);
  }
}
