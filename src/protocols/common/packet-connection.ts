import type { Chunk } from '../../base/chunk.js';
import type { BlockReason } from '../../broker/publish-gate.js';
import type { BaseChannel } from './base-channel.js';
import { BaseConnection, type ConnectionFacts } from './base-connection.js';
import type { HeartbeatOptions } from './heartbeat.js';
import type { OutputBuffer } from './output-buffer.js';
import type { PacketEndpoint, PacketTransport } from './packet-transport.js';
import type { IncomingConnection } from './protocol-server.js';
import { asRefusal } from './refusal.js';

/** The base of MQTT and STOMP connections: a message is one packet, and any error closes the connection. */
export abstract class PacketConnection<Writer extends OutputBuffer>
  extends BaseConnection
  implements PacketEndpoint
{
  declare readonly transport: PacketTransport<Writer>;

  constructor(
    transport: PacketTransport<Writer>,
    facts: ConnectionFacts,
    incoming: IncomingConnection,
    heartbeats: HeartbeatOptions,
  ) {
    super(transport, facts, incoming, heartbeats);
    transport.parser.countIn(this.unfinished);
  }

  protected abstract readPacket(chunk: Chunk, start: number, end: number): number;

  read(chunk: Chunk, start: number, end: number): number {
    return this.isOpen ? this.readPacket(chunk, start, end) : end;
  }

  /** The publishes before the bad packet are still confirmed, or the client would send them all again. */
  override onBadStream(thrown: unknown): void {
    const error = asRefusal(thrown, this.logger);
    if (this.isOpen)
      this.logger.warn({ reply: error.reply, reason: error.message }, 'connection closed by the broker');
    this.closeOnceSaved(() => this.sendClose(error));
  }

  /** Handles no further packet until `work` is done. If it fails, the connection is closed. */
  protected pauseReadingFor(work: Promise<void>): void {
    work.catch((error) => this.onBadStream(error)).finally(this.transport.pauseReading());
  }

  /** False if the publisher is now blocked. The caller then returns `STALLED`, and gets the packet again later. */
  protected mayPublish(): boolean {
    const { gate } = this.session.vhost;
    return !gate.isLimited || this.isAdmitted(gate.admit());
  }

  /** Given a reason, it blocks the publisher until the vhost's gate may have room, and returns false. */
  protected isAdmitted(reason: BlockReason | undefined): boolean {
    if (reason) this.pauseReadingFor(this.waitAtGate(reason));
    return !reason;
  }

  protected override release(): BaseChannel[] {
    this.transport.parser.clear();
    return super.release();
  }
}
