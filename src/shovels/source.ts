import type { User } from '../broker/access/users.js';
import type { ShovelUri } from '../definitions/shovel-uri.js';
import type { Attempt } from './attempt.js';
import type { Countdown } from './countdown.js';
import type { Link } from './link.js';
import type { Parcel } from './parcel.js';

/** 24 days. A timeout would requeue all that waits for the destination, and repeat what is on its way. */
export const NO_TIMEOUT = { 'x-consumer-timeout': 2 ** 31 - 1 };

/** A queue that a `Worker` takes messages from. */
export interface Source {
  readonly uris: readonly ShovelUri[];
  /** For a local end, in place of the shovel's user. */
  readonly user?: User;
  /** Call at each connection. */
  prepare(link: Link, attempt: Attempt): Promise<Supply>;
  /** Call when all that was to be taken has been. */
  finish?(link: Link): Promise<void>;
}

/** What one connection is to take. */
export interface Supply {
  readonly queue: string;
  /** How many messages. It may be infinite. */
  readonly limit: number;
  readonly countdown?: Countdown;
  readonly reader: Reader;
}

/** How one kind of queue is consumed. */
export interface Reader {
  readonly isStream: boolean;
  /** Of `basic.consume`. */
  arguments(): object;
  /** Call before consuming. It may wait for as long as the queue is empty. */
  checkPosition?(link: Link): Promise<void>;
  /** Gives a delivery as the shovel is to treat it. */
  restore?(delivery: Parcel): Parcel;
  /** This delivery and all before it are forwarded or parked. */
  passed?(delivery: Parcel): void;
}

export function queueReader(args: object = {}): Reader {
  return { isStream: false, arguments: () => args };
}
