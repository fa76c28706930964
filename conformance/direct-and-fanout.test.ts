import { expect } from 'vitest';
import { test } from './support/test.ts';

test('the default exchange routes by queue name', async ({ client }) => {
  const [queue, other] = [await client.queue(), await client.queue()];
  await client.publish('', queue, 'body');
  expect((await client.take(queue)).fields).toMatchObject({
    exchange: '',
    routingKey: queue,
    redelivered: false,
  });
  expect(await client.drain(other)).toEqual([]);
});

test('a direct exchange routes to every queue bound with exactly that key', async ({ client }) => {
  const exchange = await client.exchange('direct');
  const queues = [];
  for (const key of ['a', 'a', 'A', '', '#']) queues.push(await client.boundQueue(exchange, key));
  for (const key of ['a', '', 'a.b']) await client.publish(exchange, key, `key ${key}`);
  expect(await Promise.all(queues.map((queue) => client.drain(queue)))).toEqual([
    ['key a'],
    ['key a'],
    [],
    ['key '],
    [],
  ]);
});

test('a fanout exchange ignores keys', async ({ client }) => {
  const exchange = await client.exchange('fanout');
  const queues = [await client.boundQueue(exchange, 'a'), await client.boundQueue(exchange, 'b')];
  await client.publish(exchange, 'c', 'body');
  for (const queue of queues)
    expect((await client.take(queue)).fields).toMatchObject({ exchange, routingKey: 'c' });
});

test.for(['direct', 'fanout', 'topic', 'headers'])(
  'on a %s exchange, binding twice makes one binding, and changes apply to the next publish',
  async (type, { client }) => {
    const [exchange, queue] = [await client.exchange(type), await client.queue()];
    await client.publish(exchange, 'key', 'before');
    await client.channel.bindQueue(queue, exchange, 'key');
    await client.channel.bindQueue(queue, exchange, 'key');
    await client.publish(exchange, 'key', 'bound');
    await client.channel.unbindQueue(queue, exchange, 'key');
    await client.publish(exchange, 'key', 'after');
    expect(await client.drain(queue)).toEqual(['bound']);
  },
);

test.for(['direct', 'fanout', 'topic'])(
  'on a %s exchange, bindings that differ only in arguments are separate',
  async (type, { client }) => {
    const exchange = await client.exchange(type);
    const queue = await client.boundQueue(exchange, 'key', { version: 1 });
    await client.channel.bindQueue(queue, exchange, 'key', { version: 2 });
    await client.publish(exchange, 'key', 'two bindings');
    await client.channel.unbindQueue(queue, exchange, 'key', { version: 1 });
    await client.publish(exchange, 'key', 'one binding');
    await client.channel.unbindQueue(queue, exchange, 'key', { version: 2 });
    await client.publish(exchange, 'key', 'none');
    expect(await client.drain(queue)).toEqual(['two bindings', 'one binding']);
  },
);

test('a queue that is deleted and declared again gets the next publish', async ({ client }) => {
  const queue = await client.queueWith(['old']);
  await client.channel.deleteQueue(queue);
  await client.send(queue, 'lost');
  await client.channel.assertQueue(queue, { durable: false });
  await client.send(queue, 'new');
  expect(await client.drain(queue)).toEqual(['new']);
});

test('persistent and transient messages from one channel keep their order', async ({ client }) => {
  const queue = await client.queue({}, { durable: true });
  const bodies = Array.from({ length: 2000 }, (_, index) => String(index));
  await Promise.all(
    bodies.map((body, index) => client.publish('', queue, body, { persistent: index % 3 === 0 })),
  );
  const consumer = await client.consume(queue, { noAck: true });
  expect(await consumer.bodies(bodies.length)).toEqual(bodies);
});
