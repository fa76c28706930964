import { isIP, Socket } from 'node:net';
import type { Chunk } from '../../base/chunk.js';
import { BrokerError, preconditionFailed } from '../../base/errors.js';
import { PRODUCT_NAME, PRODUCT_VERSION } from '../../base/product.js';
import { FieldTable } from '../../message/field-table.js';
import { FieldValue } from '../../message/field-value.js';
import type { HeartbeatOptions } from '../common/heartbeat.js';
import { LARGEST_CONNECT, PacketHandshake } from '../common/packet-handshake.js';
import { INCOMPLETE, STALLED } from '../common/packet-transport.js';
import type { IncomingConnection } from '../common/protocol-server.js';
import { StompConnection } from './connection.js';
import { shortText } from './destinations.js';
import { afterHeartbeats, FrameReader, VERSIONS } from './frame-reader.js';
import type { FrameWriter } from './frame-writer.js';
import type { HeaderMap } from './headers.js';
import { RelayedFrames } from './relayed-frames.js';

const SHORTEST_BEAT_MS = 1000;
const LONGEST_BEAT_MS = 2 ** 30;

/** From the first byte to CONNECTED. */
export class StompHandshake extends PacketHandshake<FrameWriter> {
  private readonly reader = new FrameReader(LARGEST_CONNECT);

  constructor(
    writer: FrameWriter,
    incoming: IncomingConnection,
    private readonly defaultVhost: string,
  ) {
    super(writer, incoming);
  }

  read(chunk: Chunk, start: number, end: number): number {
    const first = afterHeartbeats(chunk, start, end);
    if (first > start) return first;
    const frame = this.reader.read(chunk, start, end);
    if (!frame) return INCOMPLETE;
    if (frame.command !== 'CONNECT' && frame.command !== 'STOMP')
      throw new BrokerError('COMMAND_INVALID', 'the first frame must be CONNECT');
    // A WebSocket's message must hold whole frames, or a cut character would turn text into binary.
    const framing = this.incoming.stream instanceof Socket ? undefined : new RelayedFrames();
    if (this.forwardIfRemote('stomp', this.vhostOf(frame.headers.get('host')), framing) === 'forwarded')
      return STALLED;
    this.open(this.connect(frame.headers));
    return frame.bodyEnd + 1;
  }

  protected sendRefusal(error: BrokerError): void {
    this.transport.output().error(error);
  }

  private async connect(headers: HeaderMap): Promise<void> {
    const { transport, incoming } = this;
    const accepted = (headers.get('accept-version') ?? '1.0').split(',').map((each) => each.trim());
    const version = VERSIONS.findLast((each) => accepted.includes(each));
    if (!version) throw new BrokerError('NOT_IMPLEMENTED', `the supported versions are ${VERSIONS.join()}`);
    const { receives, sends } = heartBeatsOf(headers);
    const login = await this.logIn(headers.get('login'), Buffer.from(headers.get('passcode') ?? ''));

    const clientId = headers.get('client-id');
    const facts = {
      ...login,
      vhost: this.vhostOf(headers.get('host')),
      peer: incoming.peer,
      protocol: `STOMP ${version}`,
      properties: FieldTable.of(clientId ? { connection_name: FieldValue.text(clientId.slice(0, 255)) } : {}),
      tuning: { channelMax: 0, frameMax: 0, heartbeat: Math.round(receives / 1000) },
    };
    transport.output().version = version;
    const connection = new StompConnection(transport, facts, incoming, heartbeatOptionsOf(sends, receives));
    connection.start();
    const answer = {
      version,
      server: `${PRODUCT_NAME}/${PRODUCT_VERSION}`,
      session: connection.sessionId,
      'heart-beat': `${sends},${receives}`,
    };
    transport.output().frame('CONNECTED', Object.entries(answer));
  }

  /** A client with no vhost configured sends the host that it connects to, which stands for the default vhost. */
  private vhostOf(host: string | undefined): string {
    if (host && this.incoming.broker.vhosts.has(host)) return host;
    return !host || host === 'localhost' || isIP(host) !== 0 ? this.defaultVhost : shortText('host', host);
  }
}

/** In milliseconds, from the broker's side. */
function heartBeatsOf(headers: HeaderMap): { sends: number; receives: number } {
  const [, ...intervals] = /^ *(\d+) *, *(\d+) *$/.exec(headers.get('heart-beat') ?? '0,0') ?? [];
  if (intervals.length === 0)
    throw preconditionFailed("the header 'heart-beat' must be two numbers with a comma between");
  const [receives = 0, sends = 0] = intervals
    .map(Number)
    .map((ms) => ms && Math.min(Math.max(ms, SHORTEST_BEAT_MS), LONGEST_BEAT_MS));
  return { sends, receives };
}

/** A client may be silent for two of its intervals. */
function heartbeatOptionsOf(sends: number, receives: number): HeartbeatOptions {
  const checkMs = Math.min(sends || receives, receives || sends) / 2;
  return {
    checkMs,
    sends: sends > 0,
    silentChecks: receives > 0 ? Math.ceil((2 * receives) / checkMs) + 1 : Number.POSITIVE_INFINITY,
  };
}
