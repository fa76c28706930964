import type { BrokerError } from '../../base/errors.js';
import type { Broker } from '../../broker/broker.js';
import type { ConnectionLimit } from '../../network/connection-limit.js';
import { type IncomingConnection, ProtocolServer } from '../common/protocol-server.js';
import { FrameWriter } from './frame-writer.js';
import { StompHandshake } from './handshake.js';

/** Speaks STOMP 1.0, 1.1 and 1.2. */
export class StompServer extends ProtocolServer {
  constructor(
    broker: Broker,
    limit: ConnectionLimit,
    private readonly defaultVhost: string,
  ) {
    super(broker, limit);
  }

  protected serve(incoming: IncomingConnection): void {
    new StompHandshake(new FrameWriter(), incoming, this.defaultVhost);
  }

  protected refusal(reason: BrokerError): Buffer {
    const writer = new FrameWriter();
    writer.error(reason);
    return Buffer.concat(writer.take());
  }
}
