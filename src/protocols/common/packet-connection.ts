import type { Chunk } from '../../base/chunk.js';
import type { BlockReason } from '../../broker/publish-gate.js';
import type { BaseChannel } from './base-channel.js';
import { type Admission, BaseConnection } from './base-connection.js';
import type { Pulse } from './heartbeat.js';
import type { OutputBuffer } from './output-buffer.js';
import type { PacketEndpoint, PacketTransport } from './packet-transport.js';
import type { IncomingConnection } from './protocol-server.js';
import { asRefusal } from './refusal.js';

/** A connection of a protocol in which any error ends it. */
export abstract class PacketConnection<Writer extends OutputBuffer>
  extends BaseConnection
  implements PacketEndpoint
{
  declare readonly transport: PacketTransport<Writer>;

  constructor(
    transport: PacketTransport<Writer>,
    facts: Admission,
    incoming: IncomingConnection,
    pulse: Pulse,
  ) {
    super(transport, facts, incoming, pulse);
    transport.parser.countIn(this.unfinished);
  }

  protected abstract readPacket(chunk: Chunk, start: number, end: number): number;

  read(chunk: Chunk, start: number, end: number): number {
    return this.isOpen ? this.readPacket(chunk, start, end) : end;
  }

  /** What came before the fault is still confirmed, or the client would send all that again. */
  override onBadStream(thrown: unknown): void {
    const error = asRefusal(thrown, this.logger);
    if (this.isOpen)
      this.logger.warn({ reply: error.reply, reason: error.message }, 'connection closed by the broker');
    this.closeOnceSaved(() => this.sendClose(error));
  }

  /** Takes no packet until the work is done. */
  protected during(work: Promise<void>): void {
    work.catch((error) => this.onBadStream(error)).finally(this.transport.hold());
  }

  /** If not, the current packet has to be offered again. */
  protected mayPublish(): boolean {
    const { gate } = this.session.vhost;
    return !gate.isLimited || this.passes(gate.admit());
  }

  protected passes(reason: BlockReason | undefined): boolean {
    if (reason) this.during(this.waitAtGate(reason));
    return !reason;
  }

  protected override release(): BaseChannel[] {
    this.transport.parser.clear();
    return super.release();
  }
}
