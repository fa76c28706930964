import { type BlockReason, explainBlock } from '../../broker/publish-gate.js';
import type { Transport } from './transport.js';

/** A publisher at a rate limit is held many times a second. It is told once, until it has gone this long unheld. */
const CALM_MS = 250;
const PROBE_MS = 1000;

/** Knows whether the disk or a limit of its vhost holds a client, and tells one that can be told. */
export class BlockNotices {
  private calm: NodeJS.Timeout | undefined;
  private probedAt = 0;
  isBlocked = false;
  /** Gets no reason when the hold ends. */
  tell: ((reason?: string) => void) | undefined = undefined;

  constructor(private readonly transport: Transport) {}

  /** Returns `waiting`, at whose end the publish is tried again. */
  hold(reason: BlockReason, waiting: Promise<void>, now: number): Promise<void> {
    clearTimeout(this.calm);
    if (!this.isBlocked) this.tell?.(explainBlock(reason));
    this.isBlocked = true;
    // A socket that is not read shows that its peer has gone only when a write fails.
    if (now - this.probedAt >= PROBE_MS) {
      this.probedAt = now;
      this.transport.output().heartbeat();
    }
    return waiting.then(() => {
      this.calm = setTimeout(() => this.unblock(), CALM_MS).unref();
    });
  }

  stop(): void {
    this.tell = undefined;
    clearTimeout(this.calm);
  }

  private unblock(): void {
    this.isBlocked = false;
    this.tell?.();
  }
}
