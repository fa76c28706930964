import { expect } from 'vitest';
import { badRequest } from '../support/answers.ts';
import { differs } from '../support/broker.ts';
import { bodyOf } from '../support/client.ts';
import { test } from '../support/managed-test.ts';

const GET = { count: 10, ackmode: 'ack_requeue_false', encoding: 'auto' };

test('each item describes its message', async ({ api, tenant, vhost }) => {
  await tenant.declare('q');
  const raw = await tenant.openRaw();
  await raw.call('queue.bind', { queue: 'q', exchange: 'amq.direct', routingKey: 'k' });
  await raw.call('confirm.select');
  raw.publish({ routingKey: 'q' }, 'héllo');
  await raw.expect('basic.ack');
  const headers = { text: 'a', whole: 7, flag: true, list: [1, 'b'], table: { c: 2 } };
  const properties = { contentType: 'a/b', deliveryMode: 2, messageId: 'm', timestamp: 1700000000, headers };
  raw.publish({ exchange: 'amq.direct', routingKey: 'k' }, Buffer.of(255, 0, 1), properties);
  await raw.expect('basic.ack');

  expect(await api.post(`/queues/${vhost}/q/get`, GET)).toMatchObject([
    {
      payload: 'héllo',
      payload_bytes: 6,
      payload_encoding: 'string',
      redelivered: false,
      exchange: '',
      routing_key: 'q',
      message_count: 1,
      properties: [],
    },
    {
      payload: '/wAB',
      payload_bytes: 3,
      payload_encoding: 'base64',
      redelivered: false,
      exchange: 'amq.direct',
      routing_key: 'k',
      message_count: 0,
      properties: { content_type: 'a/b', delivery_mode: 2, message_id: 'm', timestamp: 1700000000, headers },
    },
  ]);
  expect(await api.answer('POST', `/queues/${vhost}/q/get`, GET)).toEqual({ status: 200, body: [] });
});

test.for([
  { ackmode: 'ack_requeue_true', left: ['1 again', '2 again', '3'], died: [] },
  { ackmode: 'reject_requeue_true', left: ['1 again', '2 again', '3'], died: [] },
  { ackmode: 'ack_requeue_false', left: ['3'], died: [] },
  { ackmode: 'reject_requeue_false', left: ['3'], died: ['1', '2'] },
])('$ackmode leaves $left', async ({ ackmode, left, died }, { api, vhost, client }) => {
  const { queue, dead } = await client.deadLettering();
  await client.send(queue, ['1', '2', '3']);
  const items = await api.post(`/queues/${vhost}/${queue}/get`, { ...GET, count: 2, ackmode });
  expect(items.map(({ payload }) => payload)).toEqual(['1', '2']);

  await client.waitForCount(queue, left.length);
  const messages = await (await client.consume(queue)).waitFor(left.length);
  expect(messages.map((each) => bodyOf(each) + (each.fields.redelivered ? ' again' : ''))).toEqual(left);
  await client.waitForCount(dead, died.length);
  expect(await client.drain(dead)).toEqual(died);
});

test('base64 can be asked for, and truncate shortens the payload', async ({ api, vhost, client }) => {
  const path = `/queues/${vhost}/${await client.queueWith(['abcdef', 'abcdef'])}/get`;
  expect(await api.post(path, { ...GET, count: 1, encoding: 'base64' })).toMatchObject([
    { payload: 'YWJjZGVm', payload_encoding: 'base64' },
  ]);
  expect(await api.post(path, { ...GET, truncate: 2 })).toMatchObject([{ payload: 'ab', payload_bytes: 6 }]);
});

const REQUIRED = differs({ leveret: ['count', 'ackmode'], rabbitmq: Object.keys(GET) });

test.for(REQUIRED)('it needs %s', async (field, { api, tenant, vhost }) => {
  await tenant.declare('q');
  expect(await api.answer('POST', `/queues/${vhost}/q/get`, { ...GET, [field]: undefined })).toEqual(
    badRequest(),
  );
});

test('a missing queue is 404', async ({ api, vhost }) => {
  expect(await api.status('POST', `/queues/${vhost}/missing/get`, GET)).toBe(404);
});
