// How long a message that came back waits before its next delivery.
import type { ArgumentReader } from '../message/argument-reader.js';
import { MAX_DELAY } from '../message/delay.js';
import { Literal } from '../message/literal.js';

/** By basic.nack, by basic.reject, by basic.recover or a consumer timeout, or because its channel is gone. */
export type Requeue = 'requeue-nack' | 'requeue-reject' | 'requeue-release' | 'requeue';

/** A row's `returns` holds the count of all returns in the low bits, then `UNFAILED`, and then the count of waits. */
const UNFAILED = 2 ** 23;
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
  all: ['requeue-nack', 'requeue-reject', 'requeue-release', 'requeue'],
  failed: ['requeue-reject', 'requeue-release', 'requeue'],
  returned: ['requeue-nack'],
  disabled: [],
};

export function returnsIn(tally: number): number {
  return tally % UNFAILED;
}

/** Whether one of its returns was of a kind that RabbitMQ 4.3 does not count as a failed delivery. */
export function hasUnfailedReturn(tally: number): boolean {
  return tally % ONE_WAIT >= UNFAILED;
}

export function withKindOfReturn(tally: number, how: Requeue): number {
  const isUnfailed = how === 'requeue-nack' || how === 'requeue-release';
  return isUnfailed && !hasUnfailedReturn(tally) ? tally + UNFAILED : tally;
}

function canCountReturn(tally: number): boolean {
  return returnsIn(tally) < UNFAILED - 1;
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
  return (how, tally) =>
    how === 'requeue-nack' || how === 'requeue-reject' ? (delays[waitsIn(tally)] ?? EXHAUSTED) : AT_ONCE;
}

/** RabbitMQ 4.3's arguments. */
function readLinearPlan(args: ArgumentReader): RetryPlan | undefined {
  const type = args.choice('x-delayed-retry-type', Object.keys(DELAYED_BY_TYPE));
  const least = args.count('x-delayed-retry-min', MAX_DELAY);
  const most = args.count('x-delayed-retry-max', MAX_DELAY);
  // A type alone is no error, since a policy may bring the wait. Zero counts as not given.
  if (type === 'disabled' || !least) return undefined;
  const delayed = DELAYED_BY_TYPE[type ?? 'all'];
  return (how, tally) =>
    delayed?.includes(how) ? Math.min(least * (returnsIn(tally) + 1), most || least) : AT_ONCE;
}
