import { UNLIMITED } from '../../arguments/queue-settings.js';
import type { Track } from '../../storage/tracks/track.js';
import type { DeliveryRef, Outcome } from '../port/consumer.js';

/** Where the outcome of a delivery goes: to its queue, or to its group in a stream. */
export interface Settler {
  settle(track: Track, position: number, outcome: Outcome): void;
}

/** A delivery is only a place in a track, so a requeue returns the message to that place. */
export class TrackDelivery implements DeliveryRef {
  constructor(
    readonly settler: Settler,
    readonly track: Track,
    readonly position: number,
  ) {}

  get durableNumber(): number | undefined {
    return this.track.isDurable ? this.position : undefined;
  }

  get expiresAt(): number {
    return this.track.expiresAt(this.position, UNLIMITED);
  }

  settle(outcome: Outcome): void {
    this.settler.settle(this.track, this.position, outcome);
  }
}
