import type { Duplex } from 'node:stream';
import type { Broker } from '../../broker/broker.js';
import type { Peer } from '../../broker/client.js';
import { Connection } from './connection/connection.js';
import { Handshake } from './connection/handshake.js';
import { serverProperties } from './connection/peer-properties.js';
import { awaitProtocolHeader } from './connection/protocol-header.js';
import { Transport } from './connection/transport.js';

const HANDSHAKE_TIMEOUT_MS = 10_000;
/** How long clients get to take their leave when the broker stops. */
const SHUTDOWN_GRACE_MS = 2000;

/** Speaks AMQP 0-9-1 on the streams that it is given. */
export class AmqpServer {
  private readonly streams = new Set<Duplex>();
  /** A connection can outlive its stream, while frames that it has read are still to be handled. */
  private readonly connections = new Map<Duplex, Connection>();
  private readonly properties = serverProperties();

  constructor(private readonly broker: Broker) {}

  accept(stream: Duplex, peer: Peer): void {
    const { scheduler } = this.broker.context;
    const logger = this.broker.context.logger.child({ peer: peer.name });
    const timeout = setTimeout(() => stream.destroy(), HANDSHAKE_TIMEOUT_MS);
    this.streams.add(stream);
    stream.on('error', (error) => logger.debug({ reason: error.message }, 'socket error'));
    stream.on('close', () => {
      clearTimeout(timeout);
      this.streams.delete(stream);
    });

    awaitProtocolHeader(stream, (rest) => {
      const transport = new Transport(stream, scheduler);
      new Handshake(transport, this.broker, peer, logger, (agreement) => {
        const onGone = () => this.connections.delete(stream);
        this.connections.set(
          stream,
          new Connection(transport, agreement, this.broker.connections, logger, onGone),
        );
        clearTimeout(timeout);
      }).start(this.properties);
      transport.receive(rest);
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
    for (const { transport } of this.connections.values()) transport.destroy();
  }
}
