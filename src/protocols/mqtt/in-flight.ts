import type { DeliveryRef, Outcome } from '../../engine/port/consumer.js';
import type { BaseChannel } from '../common/base-channel.js';

/** Ids up to this one follow from a message's number in the session's queue. Higher ones are allocated. */
const FIXED_IDS = 0x7fff;
const LAST_ID = 0xffff;

/**
 * The packet ids of a connection's deliveries. A stored message has the same id on every connection and
 * after a crash, with nothing written, so a client can tell a repeat of it [MQTT-4.4.0-1].
 */
export class InFlight {
  /** Each delivery's tag, negative at QoS 2. */
  private readonly tags = new Map<number, number>();
  private lastFreeId = LAST_ID;
  /** A delivery that waits because an older delivery still uses its packet id. */
  private waiting: { id: number; send(): void } | undefined;

  /** @param releasing the ids that wait for a PUBCOMP */
  constructor(
    private readonly channel: BaseChannel,
    private readonly window: number,
    private readonly releasing: Set<number>,
  ) {}

  get hasRoom(): boolean {
    return this.tags.size + this.releasing.size < this.window && !this.waiting;
  }

  idFor({ durableNumber }: DeliveryRef, isOwnQueue: boolean): number {
    if (isOwnQueue && durableNumber !== undefined) return (durableNumber % FIXED_IDS) + 1;
    do this.lastFreeId = this.lastFreeId === LAST_ID ? FIXED_IDS + 1 : this.lastFreeId + 1;
    while (this.isTaken(this.lastFreeId));
    return this.lastFreeId;
  }

  isTaken(id: number): boolean {
    return this.tags.has(id) || (this.releasing.size > 0 && this.releasing.has(id));
  }

  add(id: number, tag: number, qos: number): void {
    this.tags.set(id, qos === 2 ? -tag : tag);
  }

  whenFree(id: number, send: () => void): void {
    this.waiting = { id, send };
  }

  /** At QoS 2, an acked id stays in use until `complete`. */
  settle(id: number, qos: number, outcome: Outcome): 'settled' | 'unknown-id' {
    const tag = (this.tags.get(id) ?? 0) * (qos === 2 ? -1 : 1);
    if (tag <= 0) return 'unknown-id';
    const { deliveries } = this.channel;
    const wasFull = !this.hasRoom;
    this.tags.delete(id);
    if (qos === 2 && outcome === 'ack') this.releasing.add(id);
    deliveries.settle(deliveries.unsettled.take(tag), outcome);
    if (wasFull) this.resumeDeliveries();
    return 'settled';
  }

  complete(id: number): 'completed' | 'unknown-id' {
    const wasFull = !this.hasRoom;
    const wasReleasing = this.releasing.delete(id);
    if (wasFull) this.resumeDeliveries();
    return wasReleasing ? 'completed' : 'unknown-id';
  }

  private resumeDeliveries(): void {
    const { waiting } = this;
    if (waiting && !this.isTaken(waiting.id)) {
      this.waiting = undefined;
      waiting.send();
    }
    this.channel.deliveries.resumeAll();
  }
}
