import type { MqttSession } from './session.js';
import { sizeOfWill } from './will.js';

/** Estimates of the memory that a session takes. */
const BYTES_PER_SESSION = 2048;
const BYTES_PER_ID = 32;
const BYTES_PER_SHARE = 512;

/** Caps the memory of sessions that have no client and no queue of their own, since no vhost limit counts those. */
export class AbsentSessions {
  /** In the order in which their clients left. */
  private readonly sizes = new Map<MqttSession, number>();
  private total = 0;

  constructor(private readonly mostBytes: number) {}

  /** The oldest session, if they take more memory than is allowed. */
  get nextToEvict(): MqttSession | undefined {
    return this.total > this.mostBytes ? this.sizes.keys().next().value : undefined;
  }

  add(session: MqttSession): void {
    if (this.sizes.has(session)) return;
    const { received, releasing, shares, will } = session;
    const size =
      BYTES_PER_SESSION +
      (received.size + releasing.size) * BYTES_PER_ID +
      shares.size * BYTES_PER_SHARE +
      (will ? sizeOfWill(will) : 0);
    this.sizes.set(session, size);
    this.total += size;
  }

  delete(session: MqttSession): void {
    this.total -= this.sizes.get(session) ?? 0;
    this.sizes.delete(session);
  }
}
