import type { Logger } from 'pino';
import { BrokerError } from '../../base/errors.js';

/** Any error but a `BrokerError` is a bug. It is logged in full, and the client is told no details. */
export function asRefusal(error: unknown, logger: Logger): BrokerError {
  if (error instanceof BrokerError) return error;
  logger.error({ err: error }, 'internal error');
  return new BrokerError('INTERNAL_ERROR', "the broker's log has the cause");
}
