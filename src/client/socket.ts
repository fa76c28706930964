import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { type ConnectionOptions, connect as connectTls } from 'node:tls';

const READ_SIZE = 256 * 1024;

export interface Address {
  host: string;
  port: number;
  /** Absent for plain TCP. `servername` is the host by default, and an empty one is not sent. */
  tls?: ConnectionOptions;
  /** Every read lands in one buffer. That is faster, but only for a `FrameTap` that takes every message. */
  reusesBuffer?: boolean;
}

export function openSocket(
  { host, port, tls, reusesBuffer }: Address,
  onRead: (bytes: Buffer) => void,
): Socket {
  const options = { host, port, onread: reusesBuffer ? readingInPlace(onRead) : undefined };
  const name = tls?.servername ?? host;
  // TLS forbids an IP address as the server's name.
  const socket = tls
    ? connectTls({ ...options, ...tls, servername: name && !isIP(name) ? name : undefined })
    : connectTcp(options);
  return socket.setNoDelay(true).on('data', onRead);
}

function readingInPlace(onRead: (bytes: Buffer) => void) {
  const buffer = Buffer.allocUnsafeSlow(READ_SIZE);
  const callback = (length: number): boolean => {
    onRead(buffer.subarray(0, length));
    return true;
  };
  return { buffer, callback };
}
