import { expect, test } from 'vitest';
import { openChannel, testBroker } from '../support/broker.js';
import { range } from '../support/numbered.js';

/** How many of the messages each of two queues gets. */
async function shares(type, bindingKey, routingKeys) {
  const { channel } = await openChannel(await testBroker());
  await channel.assertExchange('x', type);
  for (const queue of ['a', 'b']) {
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, 'x', bindingKey);
  }
  for (const key of routingKeys) channel.publish('x', key, Buffer.of());
  await channel.waitForConfirms();
  return Promise.all(['a', 'b'].map(async (queue) => (await channel.checkQueue(queue)).messageCount));
}

test.each([
  ['x-local-random', '', range(0, 100).map(() => 'same')],
  ['x-modulus-hash', 'any key', range(0, 100).map(String)],
])('%s gives each message to one queue, and uses them all', async (type, bindingKey, keys) => {
  const [a, b] = await shares(type, bindingKey, keys);
  expect(a + b).toBe(100);
  expect(Math.min(a, b)).toBeGreaterThan(0);
});

test('x-modulus-hash keeps a key on one queue', async () => {
  expect((await shares('x-modulus-hash', '', Array(20).fill('same'))).sort()).toEqual([0, 20]);
});

test('x-local-random takes no binding key', async () => {
  await expect(shares('x-local-random', 'key', [])).rejects.toThrow('must be empty');
});
