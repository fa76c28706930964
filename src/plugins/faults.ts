import type { Logger } from 'pino';
import type { Clock } from '../base/clock.js';

const QUIET_MS = 1000;

/** Is called with an error that a plugin has thrown. */
export type OnFault = (error: unknown) => void;

/** Logs one line a second at most, since a broken router can fail for each of a million dead letters. */
export function faultLog(logger: Logger, clock: Clock, message: string): OnFault {
  let loggedAt = Number.NEGATIVE_INFINITY;
  return (err) => {
    if (clock.now() - loggedAt < QUIET_MS) return;
    loggedAt = clock.now();
    logger.error({ err }, message);
  };
}

/** For the result of a method that must not be async. */
export function synchronous<Result>(result: Result): Result {
  if (!(result instanceof Promise)) return result;
  // Left alone, its rejection would end the process.
  result.catch(() => {});
  throw new TypeError('it returned a promise, and must be synchronous');
}
