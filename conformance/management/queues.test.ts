import { expect } from 'vitest';
import { A_NUMBER, A_STRING, badRequest, CREATED, NO_CONTENT, NOT_FOUND } from '../support/answers.ts';
import { test } from '../support/managed-test.ts';
import { eventually } from '../support/wait.ts';

test('PUT is 201 and then 204; DELETE is 204 and then 404', async ({ api, vhost }) => {
  const path = `/queues/${vhost}/q`;
  const fields = { durable: true, auto_delete: true, arguments: { 'x-max-length': 5, note: 'mine' } };
  expect(await api.answer('PUT', path, fields)).toEqual(CREATED);
  expect(await api.answer('PUT', path, fields)).toEqual(NO_CONTENT);
  expect(await api.get(path)).toMatchObject({ name: 'q', vhost, node: A_STRING, ...fields });
  expect(await api.answer('DELETE', path)).toEqual(NO_CONTENT);
  expect(await api.answer('DELETE', path)).toEqual(NOT_FOUND);
  expect(await api.answer('GET', path)).toEqual(NOT_FOUND);
});

test('PUT needs no body, and makes a transient classic queue', async ({ api, vhost }) => {
  expect(await api.answer('PUT', `/queues/${vhost}/q`)).toEqual(CREATED);
  expect(await api.get(`/queues/${vhost}`)).toMatchObject([
    { name: 'q', type: 'classic', durable: false, auto_delete: false, exclusive: false, arguments: {} },
  ]);
});

test('a queue from the API is equivalent to the same one from AMQP', async ({ api, vhost, client }) => {
  const fields = { durable: true, arguments: { 'x-message-ttl': 60_000, 'x-queue-type': 'quorum' } };
  await api.put(`/queues/${vhost}/q`, fields);
  expect(await client.channel.assertQueue('q', fields)).toMatchObject({ queue: 'q' });
  expect(await api.get(`/queues/${vhost}/q`)).toMatchObject({ type: 'quorum' });
});

test('an inequivalent declare, a bad argument and bad JSON are 400', async ({ api, tenant, vhost }) => {
  await tenant.declare('q');
  const put = (name, body) => api.answer('PUT', `/queues/${vhost}/${name}`, body);
  expect(await put('q', { durable: true })).toEqual(badRequest("inequivalent arg 'durable'"));
  expect(await put('new', { arguments: { 'x-max-length': -1 } })).toEqual(badRequest('x-max-length'));
  expect(await put('new', { durable: 'perhaps' })).toEqual(badRequest());
  expect(await put('new', '{"durable":')).toEqual(badRequest());
  expect(await api.names(`/queues/${vhost}`)).toEqual(['q']);
});

test('the figures follow messages and consumers', async ({ api, vhost, client }) => {
  const queue = await client.queueWith(['a', 'bb', 'ccc', 'dddd']);
  await client.channel.prefetch(1);
  const consumer = await client.consume(queue);
  client.channel.ack((await consumer.waitFor(1))[0]);
  const figures = {
    state: 'running',
    consumers: 1,
    messages: 3,
    messages_ready: 2,
    messages_unacknowledged: 1,
    messages_details: { rate: A_NUMBER },
    message_bytes: 9,
    message_bytes_ready: 7,
    message_bytes_unacknowledged: 2,
    memory: A_NUMBER,
    message_stats: { publish: 4, deliver_get: 2, ack: 1, publish_details: { rate: A_NUMBER } },
  };
  await eventually(() => api.get(`/queues/${vhost}`)).toMatchObject([figures]);
  await eventually(() => api.get(`/queues/${vhost}/${queue}`)).toMatchObject({
    ...figures,
    consumer_details: [{ consumer_tag: consumer.tag }],
  });
});

test('if-empty and if-unused keep a queue that is not', async ({ api, vhost, client }) => {
  const [full, used] = [await client.queueWith(['body']), await client.queue()];
  await client.consume(used);
  const remove = (queue, condition) => api.answer('DELETE', `/queues/${vhost}/${queue}?${condition}=true`);
  expect(await remove(full, 'if-empty')).toEqual(badRequest('not empty'));
  expect(await remove(used, 'if-unused')).toEqual(badRequest('in use'));
  expect(await remove(full, 'if-unused')).toEqual(NO_CONTENT);
  expect(await remove(used, 'if-empty')).toEqual(NO_CONTENT);
});

test('deleting a queue cancels its consumers', async ({ api, tenant, vhost }) => {
  await tenant.declare('q');
  const raw = await tenant.openRaw();
  await raw.call('basic.consume', { queue: 'q', consumerTag: 'mine' });
  await api.delete(`/queues/${vhost}/q`);
  expect(await raw.next()).toMatchObject({ method: 'basic.cancel', consumerTag: 'mine' });
});

test('an exclusive queue is shown, and locked', async ({ api, vhost, client }) => {
  const queue = await client.queue({}, { exclusive: true });
  const path = `/queues/${vhost}/${queue}`;
  expect(await api.get(path)).toMatchObject({ exclusive: true });
  expect(await api.answer('DELETE', `${path}/contents`)).toEqual(badRequest('exclusive access'));
});

test('a purge removes the ready messages only', async ({ api, vhost, client }) => {
  const queue = await client.queueWith(['held', 'ready']);
  const held = await client.take(queue);
  expect(await api.answer('DELETE', `/queues/${vhost}/${queue}/contents`)).toEqual(NO_CONTENT);
  client.channel.reject(held, true);
  await client.waitForCount(queue, 1);
  expect(await client.drain(queue)).toEqual(['held']);
  expect(await api.answer('DELETE', `/queues/${vhost}/missing/contents`)).toEqual(NOT_FOUND);
});
