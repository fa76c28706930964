import type { DeliveryRef, Outcome } from '../../engine/port/consumer.js';
import type { BaseChannel } from '../common/base-channel.js';

/** Ids up to here follow from a message's place in the session's queue, and the rest are taken in turn. */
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
  /** A delivery whose id an older one still has. */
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

  /** Tells whether the id was out at this QoS. At QoS 2 it stays taken until `complete`, unless it was refused. */
  settle(id: number, qos: number, outcome: Outcome): boolean {
    const tag = (this.tags.get(id) ?? 0) * (qos === 2 ? -1 : 1);
    if (tag <= 0) return false;
    const { deliveries } = this.channel;
    const wasFull = !this.hasRoom;
    this.tags.delete(id);
    if (qos === 2 && outcome === 'ack') this.releasing.add(id);
    deliveries.settle(deliveries.unsettled.take(tag), outcome);
    if (wasFull) this.goOn();
    return true;
  }

  complete(id: number): boolean {
    const wasFull = !this.hasRoom;
    const wasReleasing = this.releasing.delete(id);
    if (wasFull) this.goOn();
    return wasReleasing;
  }

  private goOn(): void {
    const { waiting } = this;
    if (waiting && !this.isTaken(waiting.id)) {
      this.waiting = undefined;
      waiting.send();
    }
    this.channel.deliveries.resumeAll();
  }
}
