import { expect } from 'vitest';
import { differs } from './support/broker.ts';
import { bodyOf } from './support/client.ts';
import { test } from './support/test.ts';

const levels = { 'x-max-priority': 5 };

/** Publishes bodies in order, each with its priority. */
async function queueWith(client, args, priorities) {
  const queue = await client.queue(args);
  for (const [body, priority] of Object.entries(priorities)) await client.send(queue, body, { priority });
  return queue;
}

test('without x-max-priority the property has no effect', async ({ client }) => {
  expect(await client.drain(await queueWith(client, {}, { low: 1, high: 9 }))).toEqual(['low', 'high']);
});

test('higher levels go first, each in order of arrival', async ({ client }) => {
  const queue = await queueWith(client, levels, { a: 1, b: 5, c: 3, d: 5, e: 1, f: 3 });
  expect(await (await client.consume(queue)).bodies(6)).toEqual(['b', 'd', 'c', 'f', 'a', 'e']);
});

test('no priority counts as 0', async ({ client }) => {
  const queue = await queueWith(client, levels, { a: 0, b: undefined, c: 0, d: 1 });
  expect(await client.drain(queue)).toEqual(['d', 'a', 'b', 'c']);
});

test('a priority above the maximum sorts as the maximum, and is delivered unchanged', async ({ client }) => {
  const queue = await queueWith(client, levels, { a: 4, b: 5, c: 200, d: 5 });
  const messages = await (await client.consume(queue)).waitFor(4);
  expect(messages.map(bodyOf)).toEqual(['b', 'c', 'd', 'a']);
  expect(messages[1].properties.priority).toBe(200);
});

test('a requeued message returns to its place in its own level', async ({ client }) => {
  const queue = await queueWith(client, levels, { first: 1, second: 1 });
  const first = await client.take(queue);
  await client.send(queue, 'urgent', { priority: 5 });
  client.channel.nack(first);
  await client.waitForCount(queue, 3);
  expect(await client.drain(queue)).toEqual(['urgent', 'first', 'second']);
});

test('a late urgent message overtakes those waiting for a busy consumer', async ({ client }) => {
  const queue = await queueWith(client, levels, { first: 1, second: 1 });
  await client.channel.prefetch(1);
  const consumer = await client.consume(queue);
  const [first] = await consumer.waitFor(1);
  await client.send(queue, 'urgent', { priority: 5 });
  client.channel.ack(first);
  expect(await consumer.bodies(2)).toEqual(['first', 'urgent']);
});

test('drop-head drops from the lowest level on Leveret, and from the highest on RabbitMQ', async ({
  client,
}) => {
  const args = { ...levels, 'x-max-length': 3 };
  const queue = await queueWith(client, args, { oldHigh: 5, oldLow: 1, newLow: 1, newHigh: 5 });
  expect(await client.drain(queue)).toEqual(
    differs({ leveret: ['oldHigh', 'newHigh', 'newLow'], rabbitmq: ['newHigh', 'oldLow', 'newLow'] }),
  );
});
