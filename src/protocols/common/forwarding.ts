// In a cluster, a client whose vhost is led by another node is passed on to it, byte for byte.
import type { Duplex } from 'node:stream';
import type { Peer } from '../../broker/sessions/client.js';
import type { Messaging } from '../../network/front-door.js';
import type { Framing } from './framing.js';
import type { IncomingConnection, Served } from './protocol-server.js';
import type { Transport } from './transport.js';

/** How long each side gets to read the last bytes and close. */
const LINGER_MS = 3000;

/** What the leader is told of a client. */
export interface Forwarded {
  readonly protocol: Messaging;
  readonly peer: Peer;
  /** For a protocol that names its vhost only after the login: what the handshake has settled. */
  readonly agreed?: unknown;
}

export interface Forwarder {
  isElsewhere(vhost: string): boolean;
  /** Waits for a leader. Gives nothing if that turns out to be this node. */
  open(vhost: string, client: Forwarded): Promise<Duplex | undefined>;
}

interface Passage extends Pick<Forwarded, 'protocol' | 'agreed'> {
  readonly vhost: string;
  readonly framing?: Framing;
  /** For when the vhost opens on this node meanwhile. */
  carryOnHere?(): void;
  /** The leader drops a client that is silent for longer, and tells it nothing. */
  readonly silenceMs?: number;
}

/** Holds the transport until its client is on the way to the leader, is refused, or can go on here. */
export function forward(
  transport: Transport,
  incoming: IncomingConnection,
  { protocol, agreed, vhost, framing, carryOnHere, silenceMs }: Passage,
): void {
  const peer = { ...incoming.peer, user: undefined };
  (incoming.forwarder as Forwarder)
    .open(vhost, { protocol, peer, agreed })
    .then((leader) =>
      leader ? void new Relay(incoming, leader, transport.detach(), framing, silenceMs) : carryOnHere?.(),
    )
    .catch((error) => transport.endpoint.onBadStream(error))
    .finally(transport.hold());
}

class Relay implements Served {
  private readonly client: Duplex;

  constructor(
    incoming: IncomingConnection,
    private readonly leader: Duplex,
    unread: Buffer,
    framing: Framing | undefined,
    silenceMs = Number.POSITIVE_INFINITY,
  ) {
    const client = incoming.stream;
    this.client = client;
    leader.write(unread);
    client.pipe(leader, { end: false });
    client.on('drain', () => leader.resume());
    leader.on('data', (bytes: Buffer) => {
      const whole = framing ? framing.wholeFrames(bytes) : bytes;
      if (whole && client.writable && !client.write(whole)) leader.pause();
    });
    // One that is paused by the leader's back-pressure has not been listened to.
    let heardAt = performance.now();
    client.on('data', () => (heardAt = client.isPaused() ? Number.POSITIVE_INFINITY : performance.now()));
    leader.once('close', () => {
      const isSilent = performance.now() - heardAt > silenceMs;
      finish(client.unpipe(leader), isSilent ? undefined : framing?.lastWords());
    });
    const onClientGone = (): void => {
      incoming.leave();
      finish(leader, undefined);
    };
    incoming.admit(this);
    if (client.destroyed) onClientGone();
    else client.once('close', onClientGone);
  }

  shutDown(): void {
    this.leader.destroy();
  }

  drop(): void {
    this.client.destroy();
  }
}

function finish(stream: Duplex, lastWords: Buffer | undefined): void {
  if (stream.destroyed) return;
  if (stream.writable) stream.end(lastWords);
  stream.resume();
  setTimeout(() => stream.destroy(), LINGER_MS).unref();
}
