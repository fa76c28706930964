import { expect } from 'vitest';
import { differs } from './support/broker.ts';
import { bodyOf } from './support/client.ts';
import { channelError, theQueue } from './support/errors.ts';
import { test } from './support/test.ts';
import { until } from './support/wait.ts';

const quorum = { 'x-queue-type': 'quorum' };
const durable = { durable: true };

/** Requeues the queue's one message `times` times, and gives the consumer that saw it. */
async function requeueRepeatedly(client, queue, times, how = 'reject') {
  await client.send(queue, 'body');
  const consumer = await client.consume(queue);
  for (let done = 0; done < times; done++) client.channel[how]((await consumer.waitFor(done + 1))[done]);
  return consumer;
}

const countsIn = (messages, header) => messages.slice(1).map(({ properties }) => properties.headers[header]);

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

test('a redelivery after a reject carries x-delivery-count', async ({ client }) => {
  const consumer = await requeueRepeatedly(client, await client.queue(quorum, durable), 3);
  const messages = await consumer.waitFor(4);
  expect(messages.map(({ fields }) => fields.redelivered)).toEqual([false, true, true, true]);
  expect(countsIn(messages, 'x-delivery-count')).toEqual([1, 2, 3]);
});

test('RabbitMQ 4.3 counts a nack in x-acquired-count alone', async ({ client }) => {
  const consumer = await requeueRepeatedly(client, await client.queue(quorum, durable), 2, 'nack');
  const messages = await consumer.waitFor(3);
  const [counted, absent] = [
    [1, 2],
    [undefined, undefined],
  ];
  expect([countsIn(messages, 'x-delivery-count'), countsIn(messages, 'x-acquired-count')]).toEqual(
    differs({ leveret: [counted, counted], rabbitmq3: [counted, absent], rabbitmq4: [absent, counted] }),
  );
});

test('only RabbitMQ 4 has a default delivery limit', async ({ client }) => {
  const { queue, dead } = await client.deadLettering(quorum, durable);
  const consumer = await requeueRepeatedly(client, queue, 21);
  const outcome = await until('another delivery or a dead letter', async () =>
    consumer.messages.length > 21 ? 'again' : (await client.count(dead)) > 0 && 'dead',
  );
  expect(outcome).toBe(differs({ leveret: 'again', rabbitmq3: 'again', rabbitmq4: 'dead' }));
});

test('priorities need no argument, except that RabbitMQ 3 has none', async ({ client }) => {
  const queue = await client.queue(quorum, durable);
  const sent = ['0', '3', '4', 'none', '4', '5', '31', '200', '31'];
  for (const body of sent) await client.send(queue, body, body === 'none' ? {} : { priority: Number(body) });
  const sorted = ['31', '200', '31', '5', '4', 'none', '4', '3', '0'];
  expect(await (await client.consume(queue)).bodies(9)).toEqual(
    differs({ leveret: sorted, rabbitmq3: sent, rabbitmq4: sorted }),
  );
});

test.for([
  ['all', [true, true]],
  ['failed', [true, false]],
  ['returned', [false, true]],
  ['disabled', [false, false]],
])('x-delayed-retry-type %s delays a reject and a nack: %j', async ([type, expected], { client, skip }) => {
  skip(differs({ leveret: false, rabbitmq3: true, rabbitmq4: false }), 'RabbitMQ 3 has no delayed retry');
  const areDelayed = [];
  for (const how of ['reject', 'nack']) {
    const queue = await client.queue(
      { ...quorum, 'x-delayed-retry-type': type, 'x-delayed-retry-min': 600_000 },
      durable,
    );
    await client.send(queue, ['returned', 'next']);
    client.channel[how](await client.take(queue));
    areDelayed.push(bodyOf(await client.take(queue)) === 'next');
  }
  expect(areDelayed).toEqual(expected);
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
