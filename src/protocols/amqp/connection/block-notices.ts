import { explainHold, type HoldReason } from '../../../broker/publish-gate.js';
import type { Transport } from './transport.js';

/** A publisher at a rate limit is held many times a second. It is told once, until it has gone this long unheld. */
const CALM_MS = 250;
const PROBE_MS = 1000;

/** Tells a client, with connection.blocked, that the disk or a limit of its vhost holds it. */
export class BlockNotices {
  private calm: NodeJS.Timeout | undefined;
  private probedAt = 0;
  isBlocked = false;

  constructor(
    private readonly transport: Transport,
    private isWanted: boolean,
  ) {}

  /** Returns `waiting`, at whose end the publish is tried again. */
  hold(reason: HoldReason, waiting: Promise<void>, now: number): Promise<void> {
    clearTimeout(this.calm);
    if (!this.isBlocked && this.isWanted) {
      this.transport.output().method(0, 'connection.blocked', { reason: explainHold(reason) });
    }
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
    this.isWanted = false;
    clearTimeout(this.calm);
  }

  private unblock(): void {
    this.isBlocked = false;
    if (this.isWanted) this.transport.output().method(0, 'connection.unblocked', {});
  }
}
