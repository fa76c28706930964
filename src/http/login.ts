import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Broker } from '../broker/broker.js';
import { peerOf } from '../network/listener.js';

const COLON = 0x3a;

/** A hook that lets a request through only with a valid Basic login. */
export function requireLogin({
  users,
  context,
}: Broker): (request: FastifyRequest, reply: FastifyReply) => Promise<unknown> {
  return async (request, reply) => {
    const [, encoded = ''] = /^Basic +(\S+)$/i.exec(request.headers.authorization ?? '') ?? [];
    const credentials = Buffer.from(encoded, 'base64');
    const colon = credentials.indexOf(COLON);
    if (colon >= 0) {
      const name = credentials.toString('utf8', 0, colon);
      const peer = peerOf(request.socket);
      const result = await users.authenticate(name, credentials.subarray(colon + 1), peer);
      if (!('refusal' in result)) return undefined;
      context.logger.warn({ peer: peer.name, user: name, reason: result.refusal }, 'HTTP login refused');
    }
    return reply
      .code(401)
      .header('www-authenticate', 'Basic realm="Leveret"')
      .send({ error: 'not_authorized', reason: 'Login failed' });
  };
}
