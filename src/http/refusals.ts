import { BrokerError, messageOf, preconditionFailed } from '../base/errors.js';
import { Reply } from './route.js';

/** It has no WWW-Authenticate header, which would make the browser show its own login dialog. */
export const LOGIN_FAILED = new Reply(401, { error: 'not_authorized', reason: 'Login failed' });

export function notFound(): never {
  throw new BrokerError('NOT_FOUND', 'Not Found');
}

export function notAuthorised(reason: string): never {
  throw new BrokerError('ACCESS_REFUSED', reason);
}

/** For the places where RabbitMQ answers 400 to what is elsewhere a 401 or a 404. */
export function asBadRequest<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof BrokerError ? preconditionFailed(`${error.reply} - ${error.message}`) : error;
  }
}

/** RabbitMQ's status and body for a refusal. Gives nothing for an error that is our own fault. */
export function replyTo(error: unknown): Reply | undefined {
  const reason = messageOf(error);
  if (!(error instanceof BrokerError)) {
    // Fastify's own refusals, such as of a malformed path.
    const status = Number(Object(error).statusCode);
    return status >= 400 && status < 500 ? new Reply(status, { error: 'bad_request', reason }) : undefined;
  }
  if (error.reply === 'NOT_FOUND') return new Reply(404, { error: 'Object Not Found', reason: 'Not Found' });
  if (error.reply === 'ACCESS_REFUSED') return new Reply(401, { error: 'not_authorised', reason });
  if (error.reply === 'INTERNAL_ERROR' || error.reply === 'CONNECTION_FORCED')
    return new Reply(503, { error: 'unavailable', reason });
  return new Reply(400, { error: 'bad_request', reason });
}
