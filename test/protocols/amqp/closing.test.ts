import { once } from 'node:events';
import { connect } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { createWebSocketStream, WebSocket } from 'ws';
import { CommandParser, methodFrame, PROTOCOL_HEADER } from '../../../conformance/support/frames.js';
import { testBroker } from '../../support/broker.js';
import { makeCertificate } from '../../support/certificates.js';
import { authority, ca, tlsFiles } from '../../support/tls-files.js';

/** Opens and closes a connection, and leaves the stream open. Tells what came after close-ok, and when the end did. */
async function afterCloseOk(stream) {
  onTestFinished(() => void stream.destroy());
  const parser = new CommandParser();
  const later = [];
  let answeredAt: number | undefined;
  stream.on('data', (bytes) => {
    for (const { method } of parser.push(bytes)) {
      if (answeredAt) later.push(method);
      if (method === 'connection.close-ok') answeredAt = performance.now();
      if (method === 'connection.open-ok') stream.write(methodFrame(0, 'connection.close', { code: 200 }));
    }
  });
  stream.write(
    Buffer.concat([
      PROTOCOL_HEADER,
      methodFrame(0, 'connection.start-ok', {
        properties: {},
        mechanism: 'PLAIN',
        response: '\0guest\0guest',
      }),
      methodFrame(0, 'connection.tune-ok', { channelMax: 1, frameMax: 131_072, heartbeat: 2 }),
      methodFrame(0, 'connection.open', { vhost: '/' }),
    ]),
  );
  await once(stream, 'end');
  return { later, hasWaited: performance.now() - Number(answeredAt) > 500 };
}

test('a client that does not close after close-ok hears nothing more, and is closed after a wait', async () => {
  const broker = await testBroker({
    ...(await tlsFiles(makeCertificate('server', authority))),
    amqpsPort: 0,
  });
  const streams = [
    connect(broker.amqpPort, '127.0.0.1'),
    connectTls(broker.ports.amqps, '127.0.0.1', { ca }),
    createWebSocketStream(new WebSocket(`${broker.httpUrl.replace('http', 'ws')}/ws/amqp`)),
  ];
  expect(await Promise.all(streams.map(afterCloseOk))).toEqual(
    streams.map(() => ({ later: [], hasWaited: true })),
  );
});
