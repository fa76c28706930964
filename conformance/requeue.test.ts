import { expect } from 'vitest';
import { bodyOf } from './support/client.ts';
import { test } from './support/test.ts';

const FOUR = ['1', '2', '3', '4'];

test('requeued messages return to their old places, whatever the order of requeueing', async ({ client }) => {
  const queue = await client.queueWith(FOUR);
  const [first, second, third] = [
    await client.take(queue),
    await client.take(queue),
    await client.take(queue),
  ];
  client.channel.reject(second, true);
  client.channel.nack(third);
  client.channel.nack(first);
  await client.waitForCount(queue, 4);
  expect(await client.drain(queue)).toEqual(FOUR);
});

test('a requeued message goes to a consumer again, marked and under a new tag', async ({ client }) => {
  const consumer = await client.consume(await client.queueWith(['again']));
  client.channel.nack((await consumer.waitFor(1))[0]);
  expect((await consumer.waitFor(2)).map(({ fields }) => fields)).toMatchObject([
    { deliveryTag: 1, redelivered: false },
    { deliveryTag: 2, redelivered: true },
  ]);
});

test('the mark is on the copy in that queue only', async ({ client }) => {
  const exchange = await client.exchange('fanout');
  const [first, second] = [await client.boundQueue(exchange), await client.boundQueue(exchange)];
  await client.publish(exchange, '', 'shared');
  client.channel.nack(await client.take(first));
  expect((await client.take(first)).fields.redelivered).toBe(true);
  expect((await client.take(second)).fields.redelivered).toBe(false);
});

test.for([
  ['a multiple nack', (raw) => raw.send('basic.nack', { deliveryTag: 2, multiple: true, requeue: true })],
  ['basic.recover', (raw) => raw.call('basic.recover', { requeue: true })],
  ['basic.recover-async', (raw) => raw.send('basic.recover-async', { requeue: true })],
  ['closing the channel', (raw) => raw.call('channel.close', { code: 200 })],
  ['a channel error', (raw) => raw.refusal('basic.ack', { deliveryTag: 99 })],
  ['closing the connection', (raw) => raw.connection.control.call('connection.close', { code: 200 })],
  ['a broken socket', (raw) => raw.connection.destroy()],
])('%s requeues unacknowledged messages in order', async ([, giveBack], { client, raw }) => {
  const queue = await client.queueWith(FOUR);
  await raw.call('basic.get', { queue });
  await raw.call('basic.get', { queue });
  await giveBack(raw);
  await client.waitForCount(queue, 4);

  const messages = await (await client.consume(queue)).waitFor(4);
  expect(messages.map(bodyOf)).toEqual(FOUR);
  expect(messages.map(({ fields }) => fields.redelivered)).toEqual([true, true, false, false]);
});

test("a closed channel's messages go to another consumer", async ({ client }) => {
  const queue = await client.queueWith(FOUR);
  const channel = await client.openChannel();
  await (await client.consume(queue, {}, channel)).waitFor(4);
  const heir = await client.consume(queue);
  await channel.close();
  expect(await heir.bodies(4)).toEqual(FOUR);
});

test('no-ack deliveries are never requeued', async ({ client }) => {
  const queue = await client.queueWith(['unacknowledged', 'no-ack']);
  const channel = await client.openChannel();
  await channel.get(queue);
  await (await client.consume(queue, { noAck: true }, channel)).waitFor(1);
  await channel.close();
  await client.waitForCount(queue, 1);
  expect(await client.drain(queue)).toEqual(['unacknowledged']);
});
