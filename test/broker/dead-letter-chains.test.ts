import { expect, test } from 'vitest';
import { api, openChannel, testBroker } from '../support/broker.js';
import { publishNumbered, range } from '../support/numbered.js';

test('two full queues that overflow into each other settle, however long the chain of displacements', async () => {
  const broker = await testBroker();
  const { channel } = await openChannel(broker);
  const length = 20_000;
  for (const [queue, other] of ['ab', 'ba']) {
    await channel.assertQueue(queue, {
      maxLength: length,
      deadLetterExchange: '',
      deadLetterRoutingKey: other,
    });
    await publishNumbered(channel, queue, range(0, length), {}, 10);
  }
  await publishNumbered(channel, 'a', [length]);

  const overview = await api(broker, 'overview');
  expect(overview.queue_totals.messages).toBe(2 * length);
  expect(overview.message_stats.dead_letter).toBe(2 * length + 1);
  expect(overview.discarded_messages.dead_letter_cycle).toBe(1);
});
