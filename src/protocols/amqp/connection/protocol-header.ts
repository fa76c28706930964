import type { Duplex } from 'node:stream';
import { PROTOCOL_HEADER } from '../codec/frame.js';

/** What older versions of py-amqp send. */
const OLDER_HEADER = Buffer.from('AMQP\x01\x01\x00\x09', 'latin1');

/** Calls back with what came after the header, if that is ours. Otherwise answers with ours and closes. */
export function awaitProtocolHeader(stream: Duplex, onAccepted: (rest: Buffer) => void): void {
  let received = Buffer.alloc(0);
  const onData = (bytes: Buffer): void => {
    received = Buffer.concat([received, bytes]);
    if (received.length < PROTOCOL_HEADER.length) return;
    stream.off('data', onData);
    const header = received.subarray(0, PROTOCOL_HEADER.length);
    if (header.equals(PROTOCOL_HEADER) || header.equals(OLDER_HEADER))
      onAccepted(received.subarray(header.length));
    else stream.end(PROTOCOL_HEADER);
  };
  stream.on('data', onData);
}
