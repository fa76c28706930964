import type { Duplex } from 'node:stream';
import type { Logger } from 'pino';
import { BrokerError } from '../../base/errors.js';
import type { Broker } from '../../broker/broker.js';
import type { Client, Peer } from '../../broker/sessions/client.js';
import { type ConnectionLimit, TURN_AWAY_MS } from '../../network/connection-limit.js';
import type { Forwarder } from './forwarding.js';

const HANDSHAKE_TIMEOUT_MS = 10_000;
/** How long clients get to take their leave when the broker stops. */
const SHUTDOWN_GRACE_MS = 2000;

export type Served = Pick<Client, 'shutDown' | 'drop'>;

/** In a cluster: one for a client that may have to be passed on, and the other for one that has been. */
export interface Routing {
  readonly forwarder?: Forwarder;
  readonly agreed?: unknown;
}

/** A stream that has yet to become a connection. */
export interface IncomingConnection extends Routing {
  readonly broker: Broker;
  readonly stream: Duplex;
  readonly peer: Peer;
  readonly logger: Logger;
  admit(connection: Served): void;
  leave(): void;
}

/** Speaks one protocol on the streams that it is given. */
export abstract class ProtocolServer {
  private readonly streams = new Set<Duplex>();
  /** A connection can outlive its stream, while frames that it has read are still to be handled. */
  private readonly connections = new Map<Duplex, Served>();

  constructor(
    protected readonly broker: Broker,
    private readonly limit: ConnectionLimit = { most: Number.POSITIVE_INFINITY, count: 0 },
  ) {}

  protected abstract serve(incoming: IncomingConnection): void;
  /** What to say to a client that has said nothing yet. */
  protected abstract refusal(reason: BrokerError): Buffer;

  accept(stream: Duplex, peer: Peer, routing: Routing = {}): void {
    const { broker, limit } = this;
    const logger = broker.context.logger.child({ peer: peer.name });
    if (limit.count >= limit.most) {
      this.turnAway(stream, logger);
      return;
    }
    const timeout = setTimeout(() => stream.destroy(), HANDSHAKE_TIMEOUT_MS);
    this.streams.add(stream);
    limit.count++;
    stream.on('error', (error) => logger.debug({ reason: error.message }, 'socket error'));
    stream.once('close', () => {
      clearTimeout(timeout);
      this.streams.delete(stream);
      limit.count--;
    });
    const admit = (connection: Served): void => {
      clearTimeout(timeout);
      this.connections.set(stream, connection);
    };
    this.serve({
      ...routing,
      broker,
      stream,
      peer,
      logger,
      admit,
      leave: () => this.connections.delete(stream),
    });
  }

  async close(): Promise<void> {
    for (const connection of this.connections.values()) connection.shutDown();
    const closed = [...this.streams].map((stream) => {
      if (!this.connections.has(stream)) stream.destroy();
      return new Promise((resolve) => stream.once('close', resolve));
    });
    const grace = setTimeout(() => {
      for (const stream of this.streams) stream.destroy();
    }, SHUTDOWN_GRACE_MS);
    await Promise.all(closed);
    clearTimeout(grace);
    for (const connection of this.connections.values()) connection.drop();
  }

  /** At once and with no handshake, so that it holds nothing. */
  private turnAway(stream: Duplex, logger: Logger): void {
    const reason = new BrokerError(
      'NOT_ALLOWED',
      `the broker's connection limit (${this.limit.most}) is reached`,
    );
    logger.warn({ reason: reason.message }, 'connection refused');
    stream
      .on('error', () => {})
      .end(this.refusal(reason))
      .resume();
    setTimeout(() => stream.destroy(), TURN_AWAY_MS).unref();
  }
}
