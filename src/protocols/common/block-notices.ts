import { type BlockReason, explainBlock } from '../../broker/publish-gate.js';
import type { Transport } from './transport.js';

/** A rate limit blocks a publisher many times a second, so it counts as unblocked only after this long. */
const UNBLOCK_AFTER_MS = 250;
const PROBE_MS = 1000;

/** Tracks whether the disk alarm or a vhost's limit blocks a publisher, and sends the notices if it wants them. */
export class BlockNotices {
  private unblockTimer: NodeJS.Timeout | undefined;
  private probedAt = 0;
  isBlocked = false;
  /** Called with a reason when the client is blocked, and with none when it is unblocked. */
  notify: ((reason?: string) => void) | undefined = undefined;

  constructor(private readonly transport: Transport) {}

  /** Resolves after `waiting`, when the publish should be tried again. */
  block(reason: BlockReason, waiting: Promise<void>, now: number): Promise<void> {
    clearTimeout(this.unblockTimer);
    if (!this.isBlocked) this.notify?.(explainBlock(reason));
    this.isBlocked = true;
    // A socket that is not read shows that its peer has gone only when a write fails.
    if (now - this.probedAt >= PROBE_MS) {
      this.probedAt = now;
      this.transport.output().heartbeat();
    }
    return waiting.then(() => {
      this.unblockTimer = setTimeout(() => this.unblock(), UNBLOCK_AFTER_MS).unref();
    });
  }

  stop(): void {
    this.notify = undefined;
    clearTimeout(this.unblockTimer);
  }

  private unblock(): void {
    this.isBlocked = false;
    this.notify?.();
  }
}
