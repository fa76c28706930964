import { expect } from 'vitest';
import { differs } from './support/broker.ts';
import { channelError, theQueue } from './support/errors.ts';
import { test } from './support/test.ts';

const quorum = { 'x-queue-type': 'quorum' };
const durable = { durable: true };

/** Requeues the queue's one message `times` times, and gives the consumer that saw it. */
async function requeueRepeatedly(client, queue, times) {
  await client.send(queue, 'body');
  const consumer = await client.consume(queue);
  for (let done = 0; done < times; done++) client.channel.nack((await consumer.waitFor(done + 1))[done]);
  return consumer;
}

test('a durable quorum queue is accepted and keeps order', async ({ client }) => {
  const queue = await client.queue(quorum, durable);
  await client.send(queue, ['1', '2', '3']);
  expect(await (await client.consume(queue)).bodies(3)).toEqual(['1', '2', '3']);
});

test('it cannot be redeclared as a classic one', async ({ client, raw }) => {
  const queue = await client.queue(quorum, durable);
  expect(await raw.refusal('queue.declare', { queue, ...durable })).toEqual(
    channelError(406, `inequivalent arg 'x-queue-type' for ${theQueue(queue)}…`),
  );
});

test('redeliveries carry x-delivery-count, and there is no default limit', async ({ client }) => {
  const consumer = await requeueRepeatedly(client, await client.queue(quorum, durable), 25);
  const [, ...again] = await consumer.waitFor(26);
  expect(
    again.map(({ fields, properties }) => [fields.redelivered, properties.headers['x-delivery-count']]),
  ).toEqual(Array.from({ length: 25 }, (_, index) => [true, index + 1]));
});

test('a classic queue has no default limit either', async ({ client }) => {
  const consumer = await requeueRepeatedly(client, await client.queue(), 25);
  expect(await consumer.bodies(26)).toHaveLength(26);
});

test.for(differs({ leveret: ['quorum', 'classic'], rabbitmq: ['quorum'] }))(
  'a %s queue dead-letters a message that is returned more often than x-delivery-limit',
  async (type, { client }) => {
    const { queue, dead } = await client.deadLettering(
      { 'x-queue-type': type, 'x-delivery-limit': 2 },
      durable,
    );
    const consumer = await requeueRepeatedly(client, queue, 3);
    expect((await client.take(dead)).properties.headers['x-death']).toMatchObject([
      { queue, reason: 'delivery_limit', count: 1 },
    ]);
    expect(await consumer.bodies(3)).toHaveLength(3);
  },
);
