import { expect, test } from 'vitest';
import { openChannel, temporaryFolder, testBroker, until } from '../support/broker.js';
import { apiAs } from '../support/http.js';
import { consumeNumbered, numberOf, numbersOf, publishNumbered, range } from '../support/numbered.js';

async function setUp(queues, options = {}) {
  const broker = await testBroker({ memoryBudget: '1MiB', ...options });
  const { channel } = await openChannel(broker);
  for (const [name, options] of Object.entries(queues)) await channel.assertQueue(name, options);
  return { broker, channel, api: apiAs(broker) };
}

const TO_DEAD = { deadLetterExchange: '', deadLetterRoutingKey: 'dead' };

test('browsing shows a spilled queue page by page as a consumer then gets it', async () => {
  const { channel, api } = await setUp({ work: { maxPriority: 2 } });
  await publishNumbered(
    channel,
    'work',
    range(0, 5000),
    (number) => ({ persistent: number % 5 < 2, priority: number % 3 }),
    1000,
  );
  const taken = [];
  for (const _ of range(0, 900)) taken.push(await channel.get('work'));
  for (const message of taken.filter((_, index) => index % 4 > 0)) channel.nack(message);
  const { messageCount } = await channel.checkQueue('work');

  const browsed = [];
  for (let after = ''; after !== undefined; ) {
    const page = await api.get(`queues/%2F/work/browse?count=333${after}`);
    browsed.push(
      ...page.items.map(({ payload, redelivered }) => [numberOf(Buffer.from(payload)), redelivered]),
    );
    after = page.next === null ? undefined : `&after=${page.next}`;
  }
  expect(messageCount).toBe(5000 - 225);
  expect(browsed).toEqual(
    (await consumeNumbered(channel, 'work', messageCount)).map(({ number, redelivered }) => [
      number,
      redelivered,
    ]),
  );
});

test('a move keeps order and properties, and is there after a restart', async () => {
  const dataDir = await temporaryFolder();
  const { broker, channel, api } = await setUp({ from: {}, to: {} }, { dataDir });
  await publishNumbered(channel, 'from', range(0, 8000), { persistent: true, messageId: 'id' }, 1000);
  expect(await api.post('queues/%2F/from/move', { destination: 'to', count: 10 })).toEqual({
    moved: 10,
    skipped: 0,
  });
  expect(await api.post('queues/%2F/from/move', { destination: 'to' })).toEqual({ moved: 7990, skipped: 0 });
  await broker.close();

  const after = await openChannel(await testBroker({ dataDir }));
  const moved = await consumeNumbered(after.channel, 'to', 8000);
  expect(numbersOf(moved)).toEqual(range(0, 8000));
  expect(moved[0].message).toMatchObject({ fields: { routingKey: 'from' }, properties: { messageId: 'id' } });
  expect((await after.channel.checkQueue('from')).messageCount).toBe(0);
});

test('a move into a full queue stops, and drops nothing', async () => {
  const { channel, api } = await setUp({ from: {}, to: { maxLength: 3 } });
  await publishNumbered(channel, 'from', range(0, 5));
  expect(await api.post('queues/%2F/from/move', { destination: 'to' })).toEqual({ moved: 3, skipped: 2 });
  expect(numbersOf(await consumeNumbered(channel, 'to', 3))).toEqual([0, 1, 2]);
  expect(await consumeNumbered(channel, 'from', 2)).toMatchObject([
    { number: 3, redelivered: false },
    { number: 4 },
  ]);
});

test('a redrive returns each dead letter to its own queue under its first address, and leaves the others', async () => {
  const { channel, api } = await setUp({ a: TO_DEAD, b: TO_DEAD, gone: TO_DEAD, dead: {} });
  await publishNumbered(channel, 'dead', [9]);
  for (const [number, queue] of ['a', 'gone', 'b', 'a'].entries()) {
    await publishNumbered(channel, queue, [number]);
    channel.reject(await channel.get(queue), false);
  }
  await channel.deleteQueue('gone');

  expect(await api.post('queues/%2F/dead/redrive')).toEqual({ moved: 3, skipped: 2 });
  expect(numbersOf(await consumeNumbered(channel, 'a', 2))).toEqual([0, 3]);
  expect(await consumeNumbered(channel, 'b', 1)).toMatchObject([
    { number: 2, message: { fields: { routingKey: 'b' } } },
  ]);
  expect(numbersOf(await consumeNumbered(channel, 'dead', 2))).toEqual([9, 1]);
});

test('a paused queue takes messages and delivers none until it is resumed', async () => {
  const { channel, api } = await setUp({ work: {} });
  await api.post('queues/%2F/work/actions', { action: 'pause' });
  const receiving = consumeNumbered(channel, 'work', 3);
  await publishNumbered(channel, 'work', range(0, 3));
  expect(await channel.get('work')).toBe(false);
  expect(await api.get('queues/%2F/work')).toMatchObject({ paused: true, consumers: 1, messages_ready: 3 });
  await api.post('queues/%2F/work/actions', { action: 'resume' });
  expect(numbersOf(await receiving)).toEqual([0, 1, 2]);
});

test('the age is that of the oldest ready message, of any priority', async () => {
  const { channel, api } = await setUp({ work: { maxPriority: 1 } });
  const age = async () => (await api.get('queues/%2F/work')).oldest_message_age;
  expect(await age()).toBeNull();
  await publishNumbered(channel, 'work', [0]);
  await until(async () => (await age()) >= 0.3);
  await publishNumbered(channel, 'work', [1], { priority: 1 });
  expect(await age()).toBeGreaterThanOrEqual(0.3);
});

test('looking at a message with get does not use up its deliveries', async () => {
  const { channel, api } = await setUp({ work: { arguments: { 'x-delivery-limit': 0 } } });
  await publishNumbered(channel, 'work', [0]);
  for (const _ of range(0, 2))
    expect(await api.post('queues/%2F/work/get', { count: 1, ackmode: 'ack_requeue_true' })).toHaveLength(1);
});

test('a payload that is not the base64 that it claims to be is refused', async () => {
  const { api } = await setUp({ work: {} });
  const message = {
    routing_key: 'work',
    payload: '{"plain": 1}',
    payload_encoding: 'base64',
    properties: {},
  };
  expect((await api.call('POST', 'exchanges/%2F/amq.default/publish', message)).body.reason).toBe(
    'payload: is not base64',
  );
});

test('a get of large bodies of zeros takes no more than it can send', async () => {
  const { channel, api } = await setUp({ work: {} });
  for (const _ of range(0, 2)) channel.sendToQueue('work', Buffer.alloc(10_000_000));
  await channel.waitForConfirms();
  const items = await api.post('queues/%2F/work/get', { count: 2, ackmode: 'ack_requeue_false' });
  expect(items.map(({ payload_encoding, message_count }) => [payload_encoding, message_count])).toEqual([
    ['base64', 1],
  ]);
});
