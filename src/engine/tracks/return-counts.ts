// The `returns` field of a message's row packs three facts into 32 bits. From the low end: 23 bits count its
// requeues, one bit tells that one of them was no failure, and 8 bits count its waits for a retry.
import { MOST_RETRY_DELAYS } from '../../arguments/queue-arguments.js';
import { AT_ONCE, type Requeue, type RetryPlan } from '../../arguments/retry-plan.js';
import { Literal } from '../../message/literal.js';

const UNFAILED = 2 ** 23;
const ONE_WAIT = 2 ** 24;

export const DELIVERY_COUNT = Literal.short('x-delivery-count');
/** RabbitMQ 4.3's name for the count of all returns. */
export const ACQUIRED_COUNT = Literal.short('x-acquired-count');

export function returnsIn(counts: number): number {
  return counts % UNFAILED;
}

function waitsIn(counts: number): number {
  return Math.floor(counts / ONE_WAIT);
}

/** Whether one of its returns was of a kind that RabbitMQ 4.3 does not count as a failed delivery. */
export function hasUnfailedReturn(counts: number): boolean {
  return counts % ONE_WAIT >= UNFAILED;
}

export function withKindOfReturn(counts: number, how: Requeue): number {
  const isUnfailed = how === 'requeue-nack' || how === 'requeue-release';
  return isUnfailed && !hasUnfailedReturn(counts) ? counts + UNFAILED : counts;
}

/** Each count stops at its largest value. */
export function withOneMoreReturn(counts: number, hasWaited: boolean): number {
  const countsReturn = returnsIn(counts) < UNFAILED - 1;
  const countsWait = hasWaited && waitsIn(counts) < MOST_RETRY_DELAYS;
  return counts + (countsReturn ? 1 : 0) + (countsWait ? ONE_WAIT : 0);
}

export function retryWait(plan: RetryPlan | undefined, how: Requeue, counts: number): number {
  return plan ? plan(how, returnsIn(counts), waitsIn(counts)) : AT_ONCE;
}
