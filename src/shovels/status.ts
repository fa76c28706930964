import type { Vhost } from '../broker/vhost.js';
import { parkingNameOf } from '../definitions/shovel-parking.js';

export interface ShovelStatus {
  /** RabbitMQ's three. A terminated one tries again, unless its `reconnect-delay` is 0. */
  state: 'starting' | 'running' | 'terminated';
  since: number;
  /** Why it is terminated, or why messages are held back or parked. */
  reason?: string;
  isBlocked: boolean;
  /** The ones in use, without logins. */
  sourceUri?: string;
  destinationUri?: string;
  forwarded: number;
  pending: number;
  /** Until it deletes itself. */
  remaining?: number;
  failures: number;
}

export interface Redrive {
  /** By default, all that are parked. */
  count?: number;
  /** A queue at the destination, in place of what the definition names. */
  queue?: string;
}

export interface RedriveResult {
  forwarded: number;
  /** Refused again. */
  parked: number;
}

/** It is read from the queue, so it is right whoever has taken messages out, and whether or not the shovel runs. */
export function parkedCount({ topology }: Vhost, shovel: string): number {
  return topology.queues.get(parkingNameOf(shovel))?.counts().total ?? 0;
}

/** Of a shovel that has nothing running for it. */
export function idleStatus(since: number, reason?: string): ShovelStatus {
  const state = reason === undefined ? 'starting' : 'terminated';
  return { state, since, reason, isBlocked: false, forwarded: 0, pending: 0, failures: 0 };
}
