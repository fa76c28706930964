// How long a message that came back waits before its next delivery.
import type { ArgumentReader } from '../message/argument-reader.js';
import { MAX_DELAY } from '../message/delay.js';
import { Literal } from '../message/literal.js';

/** By basic.nack, by basic.reject, or because its consumer is gone. */
export type Requeue = 'requeue-nack' | 'requeue-reject' | 'requeue';

/** A row's `returns` holds the count of all returns in the low bits, then a flag, and then the count of waits. */
const WAS_NACKED = 2 ** 23;
const ONE_WAIT = 2 ** 24;
const MOST_WAITS = 255;

export const DELIVERY_COUNT = Literal.short('x-delivery-count');
/** RabbitMQ 4.3's name for the count of all returns. */
export const ACQUIRED_COUNT = Literal.short('x-acquired-count');

export const RETRY_ARGUMENTS = [
  'x-retry-delays',
  'x-delayed-retry-type',
  'x-delayed-retry-min',
  'x-delayed-retry-max',
] as const;

export const AT_ONCE = -1;
export const EXHAUSTED = -2;

/** The wait in milliseconds, `AT_ONCE` or `EXHAUSTED`. The tally is that before this return. */
export type RetryPlan = (how: Requeue, tally: number) => number;

const DELAYED_BY_TYPE: Record<string, readonly Requeue[]> = {
  all: ['requeue-nack', 'requeue-reject', 'requeue'],
  failed: ['requeue-reject', 'requeue'],
  returned: ['requeue-nack'],
  disabled: [],
};

export function returnsIn(tally: number): number {
  return tally % WAS_NACKED;
}

export function wasNacked(tally: number): boolean {
  return tally % ONE_WAIT >= WAS_NACKED;
}

export function markedNacked(tally: number): number {
  return wasNacked(tally) ? tally : tally + WAS_NACKED;
}

function canCountReturn(tally: number): boolean {
  return returnsIn(tally) < WAS_NACKED - 1;
}

export function tallyAfter(tally: number, hasWaited: boolean): number {
  return tally + Number(canCountReturn(tally)) + (hasWaited && waitsIn(tally) < MOST_WAITS ? ONE_WAIT : 0);
}

function waitsIn(tally: number): number {
  return Math.floor(tally / ONE_WAIT);
}

export function readRetryPlan(args: ArgumentReader): RetryPlan | undefined {
  const linear = readLinearPlan(args);
  const delays = args.counts('x-retry-delays', MAX_DELAY, MOST_WAITS);
  if (!delays) return linear;
  return (how, tally) => (how === 'requeue' ? AT_ONCE : (delays[waitsIn(tally)] ?? EXHAUSTED));
}

/** RabbitMQ 4.3's arguments. */
function readLinearPlan(args: ArgumentReader): RetryPlan | undefined {
  const type = args.choice('x-delayed-retry-type', Object.keys(DELAYED_BY_TYPE));
  const least = args.positive('x-delayed-retry-min', MAX_DELAY);
  const most = args.positive('x-delayed-retry-max', MAX_DELAY);
  // A type alone is no error, since a policy may bring the wait.
  if (type === 'disabled' || least === undefined) return undefined;
  const delayed = DELAYED_BY_TYPE[type ?? 'all'];
  return (how, tally) =>
    delayed?.includes(how) ? Math.min(least * (returnsIn(tally) + 1), most ?? least) : AT_ONCE;
}
