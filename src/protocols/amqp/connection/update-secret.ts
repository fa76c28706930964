import { BrokerError } from '../../../base/errors.js';
import type { Broker } from '../../../broker/broker.js';
import type { Connection } from './connection.js';

/** Checks the secret as a new login of the connection's user, and gives the connection the rights of that login. */
export async function updateSecret(connection: Connection, broker: Broker, secret: Buffer): Promise<void> {
  const { session, facts, logger } = connection;
  const { name } = session.user;
  const user = await broker.logins.byPassword(name, secret, facts.peer);
  if ('refusal' in user) {
    logger.warn({ user: name, reason: user.refusal }, 'new secret refused');
    throw new BrokerError('NOT_ALLOWED', 'New secret was refused by one of the backends');
  }
  if (connection.isOpen) broker.connections.renew(session, user);
}
