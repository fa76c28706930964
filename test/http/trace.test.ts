import { expect, test, vi } from 'vitest';
import { temporaryFolder, testBroker, until } from '../support/broker.js';
import { ALL, addTenant, apiAs } from '../support/http.js';
import { TRACE, tracedBroker } from '../support/tracing.js';

const TO_DEAD = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' };

test('tells who published a message, where it went, each delivery and its end', async () => {
  const { channel, declare, story } = await tracedBroker();
  const id = 'order/7 é';
  for (const queue of ['a', 'b']) {
    await declare(queue);
    await channel.bindQueue(queue, 'amq.direct', 'key');
  }
  let deliveries = 0;
  const answer = (message) => (deliveries++ === 0 ? channel.nack(message) : channel.ack(message));
  await channel.consume('a', answer, { consumerTag: 'worker' });
  channel.publish('amq.direct', 'key', Buffer.from('body'), { messageId: id });
  await until(() => deliveries === 2);
  const client = { user: 'guest', connection: expect.stringContaining(' -> '), channel: 1 };
  const delivered = { event: 'delivered', queue: 'a', consumer: 'worker', ...client };
  expect(await story(id)).toMatchObject({
    message_id: id,
    events: [
      { event: 'published', exchange: 'amq.direct', routing_key: 'key', queues: ['a', 'b'], ...client },
      { ...delivered, redelivered: false },
      { event: 'requeued', queue: 'a' },
      { ...delivered, redelivered: true },
      { event: 'acked', queue: 'a' },
    ],
    still_in: ['b'],
  });
});

test('tells of a message that no queue takes', async () => {
  const { declare, send, story, steps } = await tracedBroker();
  await declare('full', { 'x-max-length': 0, 'x-overflow': 'reject-publish' });
  await declare('once', { 'x-deduplication-window': 60_000 });
  await send('nowhere', 'lost');
  await expect(send('full', 'refused')).rejects.toThrow('message nacked');
  await send('once', 'twice');
  await send('once', 'twice');
  expect(await story('lost')).toMatchObject({ events: [{ queue_count: 0 }], still_in: [] });
  expect(await steps('refused')).toEqual(['published', 'refused']);
  expect(await steps('twice')).toEqual(['published', 'published', 'duplicate']);
});

test('follows a message through a delay, a retry, parking and a redrive', async () => {
  const { admin, channel, declare, send, story, steps } = await tracedBroker();
  await declare('q', { 'x-retry-delays': [20] });
  await send('q', 'm', { headers: { 'x-deliver-after': 20 } });
  for (let tries = 0; tries < 2; tries++) channel.nack(await until(() => channel.get('q')));
  await until(async () => (await steps('m')).includes('parked'));
  await admin.post('queues/%2F/q.dead-letter/redrive', {});
  expect((await story('m')).still_in).toEqual(['q']);
  await channel.get('q', { noAck: true });
  const { events, still_in } = await story('m');
  expect(events.map(({ event }) => event).join(' ')).toBe(
    'published delayed due delivered retrying due delivered delivery_limit parked moved delivered',
  );
  expect(Date.parse(events[2].at)).toBeGreaterThanOrEqual(Date.parse(events[1].until));
  expect(still_in).toEqual([]);
});

test('follows a message through a delayed exchange', async () => {
  const { channel, declare, story, steps } = await tracedBroker();
  await declare('q');
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.bindQueue('q', 'later', '');
  channel.publish('later', '', Buffer.from(''), { messageId: 'm', headers: { 'x-delay': 10 } });
  await expect.poll(() => steps('m')).toEqual(['published', 'delayed', 'due', 'forwarded']);
  expect((await story('m')).still_in).toEqual(['q']);
});

test.each([
  ['expired', { 'x-message-ttl': 1 }],
  ['maxlen', { 'x-max-length': 0 }],
])('tells of a dead letter for the reason %s', async (reason, args) => {
  const { declare, send, story, steps } = await tracedBroker();
  await declare('dead');
  await declare('q', { ...args, ...TO_DEAD });
  await send('q', 'm');
  await expect.poll(() => steps('m')).toEqual(['published', reason, 'dead_lettered']);
  expect(await story('m')).toMatchObject({
    events: [{}, { queue: 'q' }, { queue: 'q', queues: ['dead'] }],
    still_in: ['dead'],
  });
});

test('a held dead letter stays in its queue until another takes it', async () => {
  const { channel, declare, send, story, steps } = await tracedBroker();
  await declare('q', { ...TO_DEAD, 'x-dead-letter-strategy': 'at-least-once' });
  await send('q', 'm');
  channel.reject(await channel.get('q'), false);
  expect(await steps('m')).toEqual(['published', 'delivered', 'rejected', 'held']);
  expect((await story('m')).still_in).toEqual(['q']);
  await declare('dead');
  await vi.waitFor(async () => expect((await story('m')).still_in).toEqual(['dead']), 10_000);
});

test('tells of a cancel, and of each read from a stream', async () => {
  const { broker, channel, declare, send, steps } = await tracedBroker();
  await declare('q');
  await send('q', 'unwanted', { headers: { 'x-deliver-after': 60_000 } });
  await apiAs(broker).post('queues/%2F/q/cancel', { message_id: 'unwanted' });
  expect(await steps('unwanted')).toEqual(['published', 'delayed', 'cancelled']);

  await channel.assertQueue('log', { arguments: { 'x-queue-type': 'stream' } });
  await channel.prefetch(1);
  for (const _ of [1, 2]) await channel.consume('log', () => {});
  await send('log', 'entry');
  await expect.poll(() => steps('entry')).toEqual(['published', 'delivered', 'delivered']);
});

test('a purge or a deletion ends what waits, and not what is out', async () => {
  const { channel, declare, send, story, steps } = await tracedBroker();
  await declare('q');
  for (const id of ['acked', 'returned', 'ready']) await send('q', id);
  await send('q', 'delayed', { headers: { 'x-deliver-after': 60_000 } });
  const [acked, returned] = [await channel.get('q'), await channel.get('q')];
  await channel.purgeQueue('q');
  await send('q', 'last');
  await channel.deleteQueue('q');
  channel.ack(acked);
  channel.nack(returned);
  const ends = {
    acked: 'acked',
    returned: 'queue_deleted',
    ready: 'purged',
    delayed: 'purged',
    last: 'queue_deleted',
  };
  for (const [id, end] of Object.entries(ends)) {
    expect((await steps(id)).at(-1), id).toBe(end);
    expect((await story(id)).still_in).toEqual([]);
  }
});

test('a long life keeps its start and its end', async () => {
  const { channel, declare, send, story } = await tracedBroker();
  await declare('q');
  await send('q', 'm');
  for (let tries = 0; tries < 100; tries++) channel.nack(await channel.get('q'));
  channel.ack(await channel.get('q'));
  const { events } = await story('m');
  expect(events).toHaveLength(100);
  expect([events[0].event, events[20].omitted_before, events[99].event]).toEqual(['published', 103, 'acked']);
});

test.each([
  ['count', '1GiB', 10_001, 1],
  ['bytes', '16MiB', 2000, 1500],
])('the oldest ids are forgotten first, by %s', async (_, memoryBudget, count, kept) => {
  const { channel, declare, ask } = await tracedBroker({ memoryBudget });
  await declare('q');
  for (let n = 0; n < count; n++) channel.sendToQueue('q', Buffer.from(''), { messageId: String(n) });
  await channel.waitForConfirms();
  expect((await ask('0')).status).toBe(404);
  expect((await ask(String(kept))).status).toBe(200);
});

test('switching it off empties the record and gives its memory back', async () => {
  const { admin, send, ask } = await tracedBroker();
  const used = async () => (await admin.get('overview')).memory.used;
  const before = await used();
  await send('nowhere', 'm');
  expect(await used()).toBeGreaterThan(before);
  await admin.put('vhosts/%2F', { tracing: false });
  expect(await used()).toBe(before);
  expect(await ask('m')).toMatchObject({ status: 400, body: { reason: "tracing is off in vhost '/'" } });
  await admin.put('vhosts/%2F', { tracing: true });
  expect((await ask('m')).status).toBe(404);
});

test('it stays on through a restart, and takes up older messages at their delivery', async () => {
  const dataDir = await temporaryFolder();
  const first = await tracedBroker({ dataDir });
  await first.declare('q');
  await first.send('q', 'm', { persistent: true });
  await first.broker.close();
  const admin = apiAs(await testBroker({ dataDir }));
  await admin.post('queues/%2F/q/get', { count: 1, ackmode: 'ack_requeue_false' });
  expect((await admin.get('vhosts/%2F/trace/m')).events).toMatchObject([
    { event: 'delivered' },
    { event: 'acked' },
  ]);
});

test('it needs the right to read the whole firehose', async () => {
  const broker = await testBroker();
  const admin = apiAs(broker);
  const tenant = await addTenant(broker, 'shop');
  const status = async () => (await tenant.api.call('GET', 'vhosts/shop/trace/m')).status;
  await admin.put('vhosts/shop', { tracing: true });
  expect(await status()).toBe(404);
  await admin.put('permissions/shop/shop', { ...ALL, read: '^orders' });
  expect(await status()).toBe(401);
  await admin.put('permissions/shop/shop', ALL);
  await admin.put('topic-permissions/shop/shop', { exchange: TRACE, write: '', read: '^deliver\\.orders$' });
  expect(await status()).toBe(401);
});
