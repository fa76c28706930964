import { expect, test } from 'vitest';
import { openChannel, testBroker, until } from '../support/broker.js';
import { apiAs } from '../support/http.js';
import { consumeNumbered, numbersOf, publishNumbered, range } from '../support/numbered.js';
import { commit, selectTransaction } from '../support/transactions.js';

const TIMEOUT = { arguments: { 'x-consumer-timeout': 100 } };

/** A consumer that acks nothing. Resolves with what it got once the broker has cancelled it. */
function stuck(channel, queue, options = {}) {
  const received = [];
  return new Promise((resolve) =>
    channel.consume(queue, (message) => (message ? received.push(message) : resolve(received)), options),
  );
}

test.each(['queue', 'consumer', 'policy'])(
  'a timeout set by the %s requeues and cancels that consumer alone',
  async (where) => {
    const broker = await testBroker();
    const { channel } = await openChannel(broker);
    await channel.assertQueue('work', { autoDelete: true, ...(where === 'queue' && TIMEOUT) });
    await channel.assertQueue('long');
    if (where === 'policy')
      await apiAs(broker).put('policies/%2F/timeout', {
        pattern: 'work',
        definition: { 'consumer-timeout': 100 },
      });
    await publishNumbered(channel, 'long', [9]);
    await publishNumbered(channel, 'work', range(0, 3));
    const longJob = await new Promise((resolve) => channel.consume('long', resolve));

    const overdue = await stuck(channel, 'work', where === 'consumer' ? TIMEOUT : {});
    // A late ack is no error, and removes nothing.
    channel.ack(overdue[0]);
    expect(await channel.checkQueue('long')).toMatchObject({ messageCount: 0, consumerCount: 1 });
    channel.ack(longJob);
    expect(await channel.checkQueue('work')).toMatchObject({ messageCount: 3, consumerCount: 0 });
    expect(await channel.get('work')).toMatchObject({
      content: overdue[0].content,
      fields: { redelivered: true },
    });
  },
);

test('what was acked in time starts no timeout', async () => {
  const { channel } = await openChannel(await testBroker());
  await channel.assertQueue('work', TIMEOUT);
  await channel.assertQueue('clock', { arguments: { 'x-consumer-timeout': 300 } });
  await channel.consume('work', (message) => channel.ack(message), {
    arguments: { 'x-consumer-timeout': 299 },
  });
  await publishNumbered(channel, 'work', [0]);
  await until(async () => (await channel.checkQueue('work')).messageCount === 0);
  await publishNumbered(channel, 'clock', [0]);
  await stuck(channel, 'clock');
  expect((await channel.checkQueue('work')).consumerCount).toBe(1);
});

test('a transaction that acks a delivery that has timed out is not applied', async () => {
  const { connection, channel } = await openChannel(await testBroker());
  await channel.assertQueue('input', TIMEOUT);
  await channel.assertQueue('output');
  await publishNumbered(channel, 'input', [0]);
  const worker = (await connection.createChannel()).on('error', () => {});
  await selectTransaction(worker);
  const [message] = await stuck(worker, 'input');
  worker.sendToQueue('output', message.content);
  worker.ack(message);
  await expect(commit(worker)).rejects.toThrow(/timed out and was requeued/);
  expect((await channel.checkQueue('output')).messageCount).toBe(0);
  expect(numbersOf(await consumeNumbered(channel, 'input', 1))).toEqual([0]);
});

test('a new policy reaches deliveries that are already out', async () => {
  const broker = await testBroker();
  const { channel } = await openChannel(broker);
  await channel.assertQueue('work');
  await publishNumbered(channel, 'work', range(0, 2));
  const cancelled = stuck(channel, 'work');
  await until(async () => (await channel.checkQueue('work')).messageCount === 0);
  await apiAs(broker).put('policies/%2F/timeout', { pattern: '', definition: { 'consumer-timeout': 100 } });
  await cancelled;
  expect((await channel.checkQueue('work')).messageCount).toBe(2);
});
