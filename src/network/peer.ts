import type { IncomingMessage } from 'node:http';
import { isIPv6, type Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import type { Peer } from '../broker/sessions/client.js';
import { inRanges } from './address-ranges.js';

/** The address and port of both ends of a TCP connection. */
export type Ends = Pick<Peer, 'host' | 'port' | 'localHost' | 'localPort'>;

const PROXIED = Symbol('what the PROXY header said');
type MarkedSocket = Socket & { [PROXIED]?: { ends: Ends | undefined } };

export const isLoopbackAddress = inRanges(['127.0.0.0/8', '::1']);

export function asUrlHost(address: string): string {
  return isIPv6(address) ? `[${address}]` : address;
}

/** Marks a socket as coming from a load balancer. `ends` are the client's addresses, if the header has any. */
export function markProxied(socket: MarkedSocket, ends: Ends | undefined): void {
  socket[PROXIED] = { ends };
}

export function peerOf(socket: MarkedSocket): Peer {
  const { remoteAddress = '', remotePort = 0, localAddress = '' } = socket;
  const proxied = socket[PROXIED];
  const { host, port, localHost, localPort } = proxied?.ends ?? {
    host: remoteAddress,
    port: remotePort,
    localHost: localAddress,
    localPort: socket.localPort ?? 0,
  };
  // A proxied client is local only if the balancer is on this machine and its header names a loopback
  // address.
  const isLoopback =
    isLoopbackAddress(remoteAddress) && (!proxied || isLoopbackAddress(proxied.ends?.host ?? ''));
  return {
    name: `${asUrlHost(host)}:${port} -> ${asUrlHost(localHost)}:${localPort}`,
    host,
    port,
    localHost,
    localPort,
    isLoopback,
    tls: socket instanceof TLSSocket ? tlsOf(socket) : undefined,
  };
}

function tlsOf(socket: TLSSocket): Peer['tls'] {
  const commonName: unknown = socket.authorized ? socket.getPeerCertificate().subject?.CN : undefined;
  const verified = socket.authorized ? socket.getPeerX509Certificate() : undefined;
  return {
    protocol: socket.getProtocol() ?? '',
    cipher: socket.getCipher()?.name ?? '',
    certificate: verified && {
      subject: distinguishedName(verified.subject),
      issuer: distinguishedName(verified.issuer),
      // A certificate with several common names has no one name.
      commonName: typeof commonName === 'string' ? commonName : '',
    },
  };
}

/** Node gives one escaped part per line, in the reverse of RFC 4514's order. */
function distinguishedName(lines = ''): string {
  return lines.split('\n').reverse().join(',');
}

export function httpPeerOf(request: IncomingMessage): Peer {
  const socket = peerOf(request.socket);
  // A web page can point a name of its own at 127.0.0.1, and the browser then sends that name.
  return { ...socket, isLoopback: socket.isLoopback && isLoopbackHost(request.headers.host) };
}

export function isSameOrigin({ headers: { origin, host } }: IncomingMessage): boolean {
  return origin?.replace(/^https?:\/\//, '') === host;
}

function isLoopbackHost(host = ''): boolean {
  const name = host
    .toLowerCase()
    .replace(/:\d+$/, '')
    .replace(/^\[(.*)\]$/, '$1');
  return name === 'localhost' || isLoopbackAddress(name);
}
