import type { Chunk } from '../../base/chunk.js';
import { BrokerError } from '../../base/errors.js';
import { GUEST, type User } from '../../broker/access/users.js';
import type { Messaging } from '../../network/front-door.js';
import { forward } from './forwarding.js';
import type { Framing } from './framing.js';
import type { OutputBuffer } from './output-buffer.js';
import type { PacketEndpoint, PacketTransport } from './packet-transport.js';
import type { IncomingConnection } from './protocol-server.js';
import { asRefusal } from './refusal.js';

/** Of the packet that logs in. */
export const LARGEST_GREETING = 256 * 1024;

export class LoginRefused extends BrokerError {
  constructor() {
    super('ACCESS_REFUSED', 'the login was refused; the broker log has the cause');
  }
}

/** Waits for the one packet that opens a connection. */
export abstract class PacketHandshake<Writer extends OutputBuffer> implements PacketEndpoint {
  constructor(
    protected readonly transport: PacketTransport<Writer>,
    protected readonly incoming: IncomingConnection,
  ) {
    transport.endpoint = this;
  }

  abstract read(chunk: Chunk, start: number, end: number): number;
  protected abstract sendRefusal(reason: BrokerError): void;

  onBadStream(thrown: unknown): void {
    const { logger } = this.incoming;
    const error = asRefusal(thrown, logger);
    if (!(error instanceof LoginRefused)) logger.warn({ reason: error.message }, 'connection refused');
    this.sendRefusal(error);
    this.transport.end();
  }

  onReadEnd(): void {}
  onDrain(): void {}
  onClosed(): void {}

  /** Later packets wait for it. Its failure goes to whoever has the transport by then. */
  protected open(opening: Promise<void>): void {
    const { transport } = this;
    opening.catch((error) => transport.endpoint.onBadStream(error)).finally(transport.hold());
  }

  /** If the vhost is led elsewhere, the leader gets the client from its first packet on, login and all. */
  protected passesOn(protocol: Messaging, vhost: string, framing?: Framing): boolean {
    const isElsewhere = this.incoming.forwarder?.isElsewhere(vhost) === true;
    if (isElsewhere) forward(this.transport, this.incoming, { protocol, vhost, framing });
    return isElsewhere;
  }

  /** With no name, the client's certificate is the login, or else guest's, as in RabbitMQ. */
  protected async logIn(
    name: string | undefined,
    password: Buffer | undefined,
  ): Promise<{ user: User; mechanism: string }> {
    const { broker, peer, logger } = this.incoming;
    const isByCertificate = !name && peer.tls?.certificate !== undefined;
    const user = await (isByCertificate
      ? broker.logins.byCertificate(peer)
      : broker.logins.byPassword(
          name || GUEST,
          name ? (password ?? Buffer.alloc(0)) : Buffer.from(GUEST),
          peer,
        ));
    if (!('refusal' in user))
      return { user, mechanism: isByCertificate ? 'EXTERNAL' : name ? 'PLAIN' : 'ANONYMOUS' };
    logger.warn({ user: user.user, reason: user.refusal }, 'connection refused');
    throw new LoginRefused();
  }
}
