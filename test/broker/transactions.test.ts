import { once } from 'node:events';
import { expect, test } from 'vitest';
import { openChannel, testBroker } from '../support/broker.js';
import { consumeNumbered, numberedBody, numbersOf, publishNumbered } from '../support/numbered.js';
import { commit, selectTransaction } from '../support/transactions.js';

async function setUp() {
  const { connection, channel } = await openChannel(await testBroker());
  const transactional = await connection.createChannel();
  await selectTransaction(transactional);
  return { channel, transactional };
}

test('a dead letter does not take the room of a publish in the same transaction', async () => {
  const { channel, transactional } = await setUp();
  await channel.assertQueue('strict', { maxLength: 1, overflow: 'reject-publish' });
  await channel.assertQueue('rolling', {
    maxLength: 1,
    deadLetterExchange: '',
    deadLetterRoutingKey: 'strict',
  });
  await publishNumbered(channel, 'rolling', [0]);
  transactional.sendToQueue('rolling', numberedBody(1));
  transactional.sendToQueue('strict', numberedBody(2));
  await commit(transactional);
  expect(numbersOf(await consumeNumbered(channel, 'strict', 1))).toEqual([2]);
});

test('a publish goes to the queue that has its name at the commit, and is returned if there is none', async () => {
  const { channel, transactional } = await setUp();
  for (const name of ['renewed', 'gone']) {
    await channel.assertQueue(name);
    transactional.sendToQueue(name, numberedBody(1), { mandatory: true });
    await transactional.deleteQueue(name);
  }
  await channel.assertQueue('renewed');
  const [[returned]] = await Promise.all([once(transactional, 'return'), commit(transactional)]);
  expect(returned.fields.routingKey).toBe('gone');
  expect((await channel.checkQueue('renewed')).messageCount).toBe(1);
});
