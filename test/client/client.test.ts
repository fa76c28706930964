import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { Duplex } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Connection } from '../../src/client/connection.js';
import { encodeAddress } from '../../src/message/content.js';
import { FrameType } from '../../src/protocols/amqp/codec/frame.js';
import { FrameParser } from '../../src/protocols/amqp/codec/frame-parser.js';
import { decodeMethod, encodeMethod } from '../../src/protocols/amqp/codec/method-codec.js';
import { testBroker, until } from '../support/broker.js';
import { HOST } from '../support/processes.js';

const LOGIN = { vhost: '/', username: 'guest', password: 'guest', component: 'test' };
const NO_PROPERTIES = Buffer.alloc(2);

async function connectTo(port, login = {}) {
  const failures = [];
  const connection = new Connection(
    { host: HOST, port },
    { onFailure: (error) => failures.push(error.message) },
  );
  onTestFinished(() => connection.destroy(new Error('the test is over')));
  await connection.open({ ...LOGIN, ...login });
  return { connection, failures };
}

describe('with a broker', () => {
  const connect = async (login = {}) => connectTo((await testBroker()).ports.amqp, login);

  test.each([0, 100, 400_000])(
    'a body of %i bytes is confirmed, delivered and returned as it was sent',
    async (size) => {
      const { connection, failures } = await connect({ mechanism: 'AMQPLAIN' });
      const [confirms, received] = [[], []];
      const channel = await connection.openChannel({
        onConfirm: (confirm) => confirms.push(confirm.deliveryTag),
        onReturn: (message) => received.push(message),
      });
      await channel.call('confirm.select', {});
      await channel.call('queue.declare', { queue: 'q' });
      await channel.consume({ queue: 'q', consumerTag: 'c' }, (message) => received.push(message));
      for (const [index, key] of [Buffer.from('q'), Buffer.of(0xff, 0xfe)].entries()) {
        const sent = {
          address: encodeAddress('', key),
          properties: Buffer.of(0x10, 0, 2),
          body: randomBytes(size),
        };
        channel.publish(sent);
        await until(() => received.length > index && confirms.includes(index + 1));
        for (const part of Object.keys(sent)) expect(received[index][part].equals(sent[part])).toBe(true);
      }
      await connection.close();
      expect(failures).toEqual([]);
    },
  );

  test('a refusal ends its channel alone, and nothing more is sent on that', async () => {
    const { connection, failures } = await connect();
    const onClose = vi.fn();
    const channel = await connection.openChannel({ onClose });
    const calls = [channel.call('queue.declare', { queue: 'absent', passive: true }), channel.prefetch(1)];
    expect(await Promise.allSettled(calls)).toMatchObject([
      { reason: { code: 404 } },
      { reason: { code: 404 } },
    ]);
    expect(onClose).toHaveBeenCalledOnce();
    channel.ack(1);
    channel.publish({
      address: encodeAddress('', Buffer.from('q')),
      properties: NO_PROPERTIES,
      body: NO_PROPERTIES,
    });
    await connection.withChannel((next) => next.prefetch(1));
    expect(failures).toEqual([]);
  });

  test('a close that crosses a refusal, with a call behind it, leaves the connection whole', async () => {
    const { connection, failures } = await connect();
    const channel = await connection.openChannel();
    channel.ack(99);
    const [closed, late] = await Promise.allSettled([channel.close(), channel.prefetch(1)]);
    expect([closed.status, late.status]).toEqual(['fulfilled', 'rejected']);
    await connection.withChannel((next) => next.prefetch(1));
    expect(failures).toEqual([]);
  });
});

function frame(type, channel, payload) {
  const head = Buffer.of(type, 0, channel, 0, 0, 0, 0);
  head.writeUInt32BE(payload.length, 3);
  return Buffer.concat([head, payload, Buffer.of(0xce)]);
}
const method = (channel, name, fields = {}) => frame(FrameType.method, channel, encodeMethod(name, fields));
const deliver = (consumerTag = 'c') => method(1, 'basic.deliver', { consumerTag, deliveryTag: 1 });
const body = (size) => frame(FrameType.body, 1, Buffer.alloc(size));
function header(bodySize) {
  const payload = Buffer.alloc(14);
  payload.writeUInt16BE(60);
  payload.writeBigUInt64BE(BigInt(bodySize), 4);
  return frame(FrameType.header, 1, payload);
}

/** Agrees to everything, sends no heartbeats, and follows its basic.consume-ok with `frames`. */
async function fakeBroker(frames = [], tuning = {}) {
  const server = createServer((socket) => {
    const parser = new FrameParser({
      onFrame(type, channel, chunk, start, end) {
        const name = type === FrameType.method && decodeMethod(chunk.bytes, start, end).name;
        if (name === 'connection.start-ok') socket.write(method(0, 'connection.tune', tuning));
        else if (name && !name.endsWith('-ok')) socket.write(method(channel, `${name}-ok`));
        if (name === 'basic.consume') socket.write(Buffer.concat(frames));
        return true;
      },
    });
    socket.on('error', () => {});
    socket.once('data', () =>
      socket.on('data', (bytes) => parser.push(bytes)).write(method(0, 'connection.start')),
    );
  }).listen(0, HOST);
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

describe('with a broker that misbehaves', () => {
  test.each([
    ['announced a body', [deliver(), header(2 ** 40)]],
    ['longer than its header said', [deliver(), header(3), body(4)]],
    ['out of order', [deliver(), header(3), deliver()]],
    ['content outside a message', [body(1)]],
    ['a consumer that does not exist', [deliver('other')]],
    ['channel 7, which is not open', [method(7, 'basic.qos-ok')]],
    ['unexpected basic.qos-ok', [method(1, 'basic.qos-ok')]],
    ['frame_too_large', [Buffer.of(FrameType.method, 0, 1, 0x7f, 0, 0, 0)]],
    ['cancelled a consumer', [method(1, 'basic.cancel', { consumerTag: 'c' })]],
    [
      '320 cut \ufffd',
      [method(0, 'connection.close', { replyCode: 320, replyText: Buffer.from('cut \xc3', 'latin1') })],
    ],
  ])('the connection fails once with "%s"', async (reason, frames) => {
    const { connection, failures } = await connectTo(await fakeBroker(frames));
    const onDelivery = vi.fn();
    const channel = await connection.openChannel();
    await channel.consume({ consumerTag: 'c' }, onDelivery);
    await until(() => !channel.isOpen);
    expect(failures).toEqual([expect.stringContaining(reason)]);
    expect(onDelivery).not.toHaveBeenCalled();
  });

  test('a frame_max that no body fits is refused', async () => {
    await expect(connectTo(await fakeBroker([], { frameMax: 8 }))).rejects.toThrow('frame_max is below');
  });

  test('what waits for a broker that does not read has a limit', async () => {
    const stuck = new Duplex({ read() {}, write() {} });
    const onFailure = vi.fn();
    const connection = new Connection(stuck, { onFailure });
    const opening = connection.openChannel();
    stuck.push(method(1, 'channel.open-ok'));
    const channel = await opening;
    const message = {
      address: Buffer.alloc(2),
      properties: NO_PROPERTIES,
      body: Buffer.allocUnsafe(2 ** 26),
    };
    for (let sent = 0; sent < 17; sent++) {
      expect(onFailure).not.toHaveBeenCalled();
      channel.publish(message);
      await setImmediate();
    }
    expect(onFailure.mock.calls).toMatchObject([[{ message: expect.stringContaining('does not read') }]]);
  });

  test('missing heartbeats end the connection, but not while it is paused', async () => {
    const port = await fakeBroker([], { heartbeat: 60 });
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => void vi.useRealTimers());
    const { connection, failures } = await connectTo(port, { heartbeatSeconds: 10 });
    connection.setPaused(true);
    vi.advanceTimersByTime(100_000);
    connection.setPaused(false);
    vi.advanceTimersByTime(20_000);
    expect(failures).toEqual([]);
    vi.advanceTimersByTime(5000);
    expect(failures).toEqual([expect.stringContaining('heartbeats have stopped')]);
  });
});
