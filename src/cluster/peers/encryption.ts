// Nodes talk TLS 1.3 with a pre-shared key: each side proves that it has the secret, and neither sends it.
import { scrypt } from 'node:crypto';
import { connect, createServer, type Server, type TLSSocket } from 'node:tls';
import { promisify } from 'node:util';

const TLS = { minVersion: 'TLSv1.3', ciphers: 'TLS_AES_128_GCM_SHA256' } as const;
const SOCKET_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 5000 };
const HANDSHAKE_MS = 5000;

/** scrypt slows down guessing the secret from a recorded handshake. The id makes the key unique to the cluster. */
export function deriveKey(secret: string, clusterId: string): Promise<Buffer> {
  return promisify<string, string, number, Buffer>(scrypt)(secret, `leveret cluster ${clusterId}`, 32);
}

/** It has no certificate, so no handshake without the key can succeed. */
export function createPeerServer(key: Buffer, onPeer: (socket: TLSSocket) => void): Server {
  return createServer(
    { ...TLS, ...SOCKET_OPTIONS, handshakeTimeout: HANDSHAKE_MS, pskCallback: () => key },
    onPeer,
  );
}

/** It trusts no authority, so a server that offers a certificate in place of the key is refused. */
export function connectToPeer(key: Buffer, host: string, port: number): TLSSocket {
  const socket = connect({
    ...TLS,
    host,
    port,
    ca: [],
    checkServerIdentity: () => undefined,
    pskCallback: () => ({ psk: key, identity: 'leveret' }),
  });
  return socket.setNoDelay(true).setKeepAlive(true, SOCKET_OPTIONS.keepAliveInitialDelay);
}
