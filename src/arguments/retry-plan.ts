// How long a requeued message waits before its next delivery.
import type { ArgumentValues } from './queue-arguments.js';

/** By basic.nack, by basic.reject, by basic.recover or a consumer timeout, or because its channel is gone. */
export type Requeue = 'requeue-nack' | 'requeue-reject' | 'requeue-release' | 'requeue';

export const AT_ONCE = -1;
export const EXHAUSTED = -2;

/**
 * Gives the wait in milliseconds, `AT_ONCE` or `EXHAUSTED`.
 * @param returns how often the message was requeued before this time
 * @param waits how many of those times it waited
 */
export type RetryPlan = (how: Requeue, returns: number, waits: number) => number;

const DELAYED_BY_TYPE: Record<'all' | 'failed' | 'returned', readonly Requeue[]> = {
  all: ['requeue-nack', 'requeue-reject', 'requeue-release', 'requeue'],
  failed: ['requeue-reject', 'requeue-release', 'requeue'],
  returned: ['requeue-nack'],
};

export function retryPlanOf(given: ArgumentValues): RetryPlan | undefined {
  const delays = given['x-retry-delays'];
  if (!delays) return linearPlanOf(given);
  return (how, _returns, waits) =>
    how === 'requeue-nack' || how === 'requeue-reject' ? (delays[waits] ?? EXHAUSTED) : AT_ONCE;
}

/** RabbitMQ 4.3's arguments. */
function linearPlanOf(given: ArgumentValues): RetryPlan | undefined {
  const { 'x-delayed-retry-type': type, 'x-delayed-retry-min': least, 'x-delayed-retry-max': most } = given;
  // A type alone is no error, since a policy may bring the wait. Zero counts as not given.
  if (type === 'disabled' || !least) return undefined;
  const delayed = DELAYED_BY_TYPE[type ?? 'all'];
  return (how, returns) => (delayed.includes(how) ? Math.min(least * (returns + 1), most || least) : AT_ONCE);
}
