import type { Duplex } from 'node:stream';
import type { Logger } from 'pino';
import { BrokerError } from '../../base/errors.js';
import type { Broker } from '../../broker/broker.js';
import type { Peer } from '../../broker/client.js';
import { FrameWriter } from './codec/frame-writer.js';
import { closeFields } from './connection/close-reason.js';
import { Connection } from './connection/connection.js';
import { Handshake } from './connection/handshake.js';
import { serverProperties } from './connection/peer-properties.js';
import { awaitProtocolHeader } from './connection/protocol-header.js';
import { Transport } from './connection/transport.js';

const TURN_AWAY_MS = 100;
const HANDSHAKE_TIMEOUT_MS = 10_000;
/** How long clients get to take their leave when the broker stops. */
const SHUTDOWN_GRACE_MS = 2000;

/** Speaks AMQP 0-9-1 on the streams that it is given. */
export class AmqpServer {
  private readonly streams = new Set<Duplex>();
  /** A connection can outlive its stream, while frames that it has read are still to be handled. */
  private readonly connections = new Map<Duplex, Connection>();
  private readonly properties = serverProperties();

  constructor(
    private readonly broker: Broker,
    private readonly maxConnections = Number.POSITIVE_INFINITY,
  ) {}

  accept(stream: Duplex, peer: Peer): void {
    const { scheduler } = this.broker.context;
    const logger = this.broker.context.logger.child({ peer: peer.name });
    if (this.streams.size >= this.maxConnections) {
      this.turnAway(stream, logger);
      return;
    }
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

  /** At once and with no handshake, so that it holds nothing. */
  private turnAway(stream: Duplex, logger: Logger): void {
    const reason = new BrokerError(
      'NOT_ALLOWED',
      `the broker's connection limit (${this.maxConnections}) is reached`,
    );
    const writer = new FrameWriter();
    writer.method(0, 'connection.close', closeFields(reason, 0));
    logger.warn({ reason: reason.message }, 'connection refused');
    stream
      .on('error', () => {})
      .end(Buffer.concat(writer.take()))
      .resume();
    setTimeout(() => stream.destroy(), TURN_AWAY_MS).unref();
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
