import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import type { Endpoint } from './endpoint.js';

const READ_SIZE = 256 * 1024;

/** Every read lands in the same buffer, so `onRead` must be done with the bytes when it returns. */
export function openSocket({ isTls, host, port }: Endpoint, onRead: (bytes: Buffer) => void): Socket {
  const buffer = Buffer.allocUnsafeSlow(READ_SIZE);
  const callback = (length: number): boolean => {
    onRead(buffer.subarray(0, length));
    return true;
  };
  const options = { host, port, onread: { buffer, callback } };
  const socket = isTls
    ? connectTls({ ...options, servername: isIP(host) ? undefined : host })
    : connectTcp(options);
  return socket.setNoDelay(true);
}
