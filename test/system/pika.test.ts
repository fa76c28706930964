import { beforeAll, expect, test } from 'vitest';
import { useBroker } from './broker.ts';
import { requireModule, runPython } from './python.ts';

const broker = useBroker();
const scenario = (name) => runPython(['pika_scenarios.py', name], { AMQP_URL: broker.url });

beforeAll(() => requireModule('pika'));

test('publishes are acked, and nacked by a full queue', async () => {
  expect(await scenario('confirms')).toEqual({ answers: ['ack', 'ack', 'nack'], queued: ['1', '2'] });
});

test('an unroutable mandatory message raises UnroutableError', async () => {
  expect(await scenario('mandatory')).toEqual([[312, 'NO_ROUTE', 'lost']]);
});

test('only committed publishes arrive', async () => {
  expect(await scenario('transactions')).toEqual({ before: [], after: ['committed'] });
});

test('a consumer acks, and gets a nacked message again', async () => {
  expect(await scenario('consume')).toEqual({
    seen: [
      ['1', false],
      ['2', false],
      ['2', true],
      ['3', false],
    ],
    left: [],
  });
});

test('headers of every type that pika writes come back equal', async () => {
  const names = ['text', 'bytes', 'bool', 'int', 'long', 'decimal', 'time', 'table', 'array', 'void'];
  expect(await scenario('headers')).toMatchObject(Object.fromEntries(names.map((name) => [name, true])));
});

test('a channel error leaves the connection usable', async () => {
  expect(await scenario('channel_error')).toEqual({ code: 404, connectionUsable: true });
});

test('heartbeats keep an idle connection, and one without them is dropped', async () => {
  expect(await scenario('heartbeat')).toEqual({ tended: true, neglected: false });
});
