import { once } from 'node:events';
import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { connect, credentials } from 'amqplib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { inRanges } from '../../src/network/address-ranges.js';
import { Balancers } from '../../src/network/balancers.js';
import { markProxied, peerOf } from '../../src/network/peer.js';
import {
  BALANCER,
  behindBalancer,
  binaryHeader,
  connectAsBalancer,
  EVERY_PORT,
  textHeader,
} from '../support/balancer.js';
import { openChannel, testBroker, until } from '../support/broker.js';
import { ALL, apiAs } from '../support/http.js';
import { mqttClient } from '../support/mqtt.js';
import { rawStomp } from '../support/stomp.js';
import { ada, ca, tlsFiles } from '../support/tls-files.js';

const CLIENT = '203.0.113.7';

async function listing(options = {}) {
  const tls = await tlsFiles(ada);
  return testBroker({ proxyProtocolFrom: [BALANCER], ...tls, ...EVERY_PORT, ...options });
}

/** A server of its own, which echoes. */
async function screened(limit, timeoutMs?) {
  const logger = { warn: vi.fn() };
  const echo = createServer((socket) => socket.pipe(socket));
  const server = new Balancers([BALANCER], logger, timeoutMs).screen(echo, limit);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const reasons = () => logger.warn.mock.calls.map(([{ reason }]) => reason);
  return { server, reasons, open: () => connectAsBalancer(server.address().port) };
}

test.each([
  [1, textHeader(CLIENT)],
  [2, binaryHeader(0x21, 0x11, Buffer.from('cb007107c000020112671628' + '04000100', 'hex'))],
])('a header of version %i gives the address on every messaging port', async (_version, header) => {
  const broker = await listing();
  const api = apiAs(broker);
  await api.put('users/ada', { password: 'pw' });
  await api.put('permissions/%2F/ada', ALL);
  const { ports } = await behindBalancer(broker, header);
  const tls = { ca, cert: ada.cert, key: ada.key };
  const at = (scheme, port) => `${scheme}://ada:pw@127.0.0.1:${port}`;

  await openChannel({ url: at('amqp', ports.amqp) });
  (await connect(at('amqps', ports.amqps), { ...tls, credentials: credentials.external() })).on(
    'error',
    () => {},
  );
  for (const url of [
    at('mqtt', ports.mqtt),
    at('mqtts', ports.mqtts),
    `${at('ws', ports.http)}/ws`,
    `${at('wss', ports.https)}/ws`,
  ])
    await mqttClient(broker, { ca }, url);
  await rawStomp(ports.stomp).hello({ login: 'ada', passcode: 'pw' });
  await rawStomp(ports.stomps, (port, host) => connectTls({ port, host, ...tls })).hello();

  const connections = await api.get('connections');
  expect(connections).toMatchObject(
    Array(8).fill({ user: 'ada', peer_host: CLIENT, peer_port: 4711, host: '192.0.2.1', port: 5672 }),
  );
  expect(connections.filter(({ ssl }) => ssl)).toHaveLength(4);
});

test.each([
  ['a client on loopback', textHeader('127.0.0.1'), true],
  ['a client elsewhere', textHeader(CLIENT), false],
  ['UNKNOWN', 'PROXY UNKNOWN\r\n', false],
  ['LOCAL', binaryHeader(0x20, 0), false],
])('guest through a balancer on loopback: %s', async (_name, header, isLetIn) => {
  const front = await behindBalancer(await listing(), header);
  for (const httpUrl of [front.httpUrl, `https://127.0.0.1:${front.ports.https}`])
    expect((await apiAs({ httpUrl }, undefined, { ca }).call('GET', 'whoami')).status).toBe(
      isLetIn ? 200 : 401,
    );
  expect(await openChannel(front).then(() => 'in', String)).toMatch(isLetIn ? /^in$/ : /ACCESS.REFUSED/);
});

test("another machine's loopback is not this one's", () => {
  const socket = { remoteAddress: '192.0.2.9' };
  markProxied(socket, { host: '127.0.0.1', port: 1, localHost: '127.0.0.1', localPort: 2 });
  expect(peerOf(socket)).toMatchObject({ host: '127.0.0.1', isLoopback: false });
});

test.each([
  ['is not listed', ['127.0.0.3'], textHeader('127.0.0.1')],
  ['meets a broker with no list', [], textHeader('127.0.0.1')],
  ['sends no header', [BALANCER], ''],
])('a balancer that %s is not served, and other clients are', async (_name, proxyProtocolFrom, header) => {
  const broker = await listing({ proxyProtocolFrom });
  const front = await behindBalancer(broker, header);
  // The client takes the protocol header, with which a broker refuses, for a huge frame.
  await expect(openChannel(front)).rejects.toThrow(/Frame size|closed abruptly|ECONNRESET|EPIPE/);
  expect(
    await apiAs(front)
      .call('GET', 'whoami')
      .then(
        ({ status }) => status,
        () => 400,
      ),
  ).toBe(400);
  await openChannel(broker);
  expect(await apiAs(broker).get('connections')).toMatchObject([{ peer_host: '127.0.0.1' }]);
});

test('a large request that comes with the header is whole', async () => {
  const broker = await listing();
  const body = JSON.stringify({ description: 'whole' }).padStart(300_000);
  const head = `PUT /api/vhosts/v HTTP/1.0\r\nhost: localhost\r\nauthorization: Basic ${btoa('guest:guest')}\r\ncontent-length: ${body.length}`;
  const socket = connectAsBalancer(broker.httpPort);
  socket.write(`${textHeader('127.0.0.1')}${head}\r\n\r\n${body}`);
  expect(await text(socket)).toMatch(/^HTTP\/1.1 201/);
  expect(await apiAs(broker).get('vhosts/v')).toMatchObject({ description: 'whole' });
});

test('a header may come in pieces, and holds a place until it is whole or its socket goes', async () => {
  const limit = { most: 2, count: 0 };
  const { server, open, reasons } = await screened(limit);
  const header = textHeader(CLIENT);
  const slow = open();
  const [accepted] = await once(server, 'connection');
  slow.write(header.slice(0, 9));
  const check = open();
  await until(() => limit.count === 2 && accepted.bytesRead === 9);

  await once(open().resume(), 'close');
  expect(reasons()).toEqual(["the broker's connection limit is reached"]);
  check.resetAndDestroy();
  await until(() => limit.count === 1);
  expect(await text(slow.end(`${header.slice(9)}hello`))).toBe('hello');
  expect(limit.count).toBe(0);
});

test('a header that does not come is given up', async () => {
  const limit = { most: 1, count: 0 };
  const { open, reasons } = await screened(limit, 20);
  await once(open().resume(), 'close');
  expect(reasons()).toEqual(['no PROXY header came in time']);
  await until(() => limit.count === 0);
});

test("a socket that waits counts against the broker's limit, and does not hold up its stop", async () => {
  const broker = await listing({ maxConnections: 1 });
  const waiting = connectAsBalancer(broker.amqpPort).resume();
  await once(waiting, 'connect');
  await expect(openChannel(broker)).rejects.toThrow(/ConnectionClose/);
  await broker.close();
  await until(() => waiting.closed, 1000);
});

test('the list has addresses and ranges', async () => {
  const isListed = inRanges(['10.0.1.0/24', '192.0.2.1', '2001:db8::/32']);
  const listed = ['10.0.1.255', '::ffff:10.0.1.1', '192.0.2.1', '2001:db8:1::1'];
  expect([...listed, '10.0.2.0', '192.0.2.2', '2001:db9::', ''].filter(isListed)).toEqual(listed);
  for (const bad of ['balancer', '10.0.0.0/33', '10.0.0.0/', '::/129', '10.0.0.1,', 7])
    await expect(testBroker({ proxyProtocolFrom: bad })).rejects.toThrow('must be a list of addresses');
});
