// Runs the examples of docs/plugins.md.
import { createHmac } from 'node:crypto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openChannel, testBroker } from '../support/broker.js';
import { examplesOf } from '../support/examples.js';
import { range } from '../support/numbered.js';
import { depthsOf, openAs, publish, refusalOfPublish } from '../support/plugins.js';

const { names: exampleNames, example } = await examplesOf('docs/plugins.md');

const brokerWith = async (...names) => testBroker({ plugins: await Promise.all(names.map(example)) });

async function boundQueues(broker, type, keys) {
  const { channel } = await openChannel(broker);
  await channel.assertExchange('custom', type);
  for (const [queue, key] of Object.entries(keys)) {
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, 'custom', key);
  }
  return channel;
}

test('every example is run here', () => {
  const names = ['round-robin', 'embedded', 'by-type', 'shards', 'tokens', 'own-names'];
  expect(exampleNames).toEqual(names.map((name) => `${name}.mjs`));
});

test('embedded.mjs starts a broker on which nothing can be declared', async () => {
  const { broker } = await import(await example('embedded.mjs'));
  onTestFinished(() => broker.close());
  await expect((await openChannel(broker)).channel.assertQueue('work')).rejects.toThrow(/403/);
});

test('round-robin.mjs takes the bound queues in turn', async () => {
  const channel = await boundQueues(await brokerWith('round-robin.mjs'), 'x-round-robin', { a: '', b: '' });
  const publishSix = () => Promise.all(range(0, 6).map(() => publish(channel, 'custom')));
  await publishSix();
  expect(await depthsOf(channel, 'a', 'b')).toEqual([3, 3]);
  await channel.unbindQueue('a', 'custom', '');
  await publishSix();
  expect(await depthsOf(channel, 'a', 'b')).toEqual([3, 9]);
});

test('by-type.mjs routes by the type property', async () => {
  const channel = await boundQueues(await brokerWith('by-type.mjs'), 'x-by-type', { a: 'order.*', b: '#' });
  for (const type of ['order.paid', 'user.new', undefined])
    await publish(channel, 'custom', 'order.key', { type });
  expect(await depthsOf(channel, 'a', 'b')).toEqual([1, 3]);
});

test('shards.mjs shares accounts by weight', async () => {
  const { declareShards } = await import(await example('shards.mjs'));
  const { channel } = await openChannel(await testBroker());
  await declareShards(channel);
  await Promise.all(
    range(0, 1000).map((account) => publish(channel, 'orders', '', { headers: { account } })),
  );
  const [small, large] = await depthsOf(channel, 'orders.small', 'orders.large');
  expect(small + large).toBe(1000);
  expect(large / 1000).toBeCloseTo(0.75, 1);
});

test('tokens.mjs and own-names.mjs give an app its own queues and topics', async () => {
  vi.stubEnv('TOKEN_SECRET', 'secret');
  onTestFinished(() => vi.unstubAllEnvs());
  const broker = await brokerWith('tokens.mjs', 'own-names.mjs');
  const token = createHmac('sha256', 'secret').update('app-a').digest('hex');
  await expect(openAs(broker, 'app-b', token)).rejects.toThrow(/403/);

  const { connection, channel } = await openAs(broker, 'app-a', token);
  await channel.assertQueue('app-a.inbox');
  await channel.bindQueue('app-a.inbox', 'amq.topic', '#');
  await publish(channel, 'amq.topic', 'app-a.started');
  await publish((await openChannel(broker)).channel, 'amq.topic', 'from.guest');
  expect(await depthsOf(channel, 'app-a.inbox')).toEqual([2]);
  expect(await refusalOfPublish(channel, 'amq.topic', 'app-b.started')).toMatch(/403/);
  const another = (await connection.createChannel()).on('error', () => {});
  await expect(another.assertQueue('app-b.inbox')).rejects.toThrow(/403/);
});
