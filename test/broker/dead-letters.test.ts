import { expect, onTestFinished, test, vi } from 'vitest';
import { MemoryBudget } from '../../src/storage/memory-budget.js';
import { api, openChannel, testBroker, until } from '../support/broker.js';
import { consumeNumbered, numberOf, numbersOf, publishNumbered, range } from '../support/numbered.js';

const MIB = 1024 * 1024;
const TO_DEAD = { deadLetterExchange: '', deadLetterRoutingKey: 'dead' };

function watchBudget() {
  const watch = { peak: 0 };
  const { review } = MemoryBudget.prototype;
  const spy = vi.spyOn(MemoryBudget.prototype, 'review').mockImplementation(function () {
    watch.peak = Math.max(watch.peak, this.used);
    review.call(this);
  });
  onTestFinished(() => spy.mockRestore());
  return watch;
}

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

  await until(async () => (await api(broker, 'overview')).discarded_messages.dead_letter_cycle === 1);
  const overview = await api(broker, 'overview');
  expect(overview.queue_totals.messages).toBe(2 * length);
  expect(overview.message_stats.dead_letter).toBe(2 * length + 1);
});

test('one nack of far more than the budget dead-letters in order, within the budget', async () => {
  const { channel } = await openChannel(await testBroker({ memoryBudget: '4MiB' }));
  await channel.assertQueue('dead');
  await channel.assertQueue('work', TO_DEAD);
  await publishNumbered(channel, 'work', range(0, 2000), { persistent: true }, 20_000);
  await consumeNumbered(channel, 'work', 2000, () => false);

  const budget = watchBudget();
  channel.nackAll(false);
  await until(async () => (await channel.checkQueue('dead')).messageCount === 2000);
  expect(budget.peak).toBeLessThan(10 * MIB);
  expect(numbersOf(await consumeNumbered(channel, 'dead', 2000))).toEqual(range(0, 2000));
});

test('a get behind far more expired messages than the budget finds the live one, within the budget', async () => {
  const { channel } = await openChannel(await testBroker({ memoryBudget: '4MiB' }));
  await channel.assertQueue('dead');
  await channel.assertQueue('work', TO_DEAD);
  const onlyEndsLive = (number) => (number % 2000 === 0 ? {} : { expiration: '0' });
  await publishNumbered(channel, 'work', range(0, 2001), onlyEndsLive, 20_000);

  const budget = watchBudget();
  const messages = await Promise.all([channel.get('work'), channel.get('work')]);
  expect(messages.map(({ content }) => numberOf(content))).toEqual([0, 2000]);
  expect(budget.peak).toBeLessThan(10 * MIB);
});

test('a message that overflow has made the head still expires on time', async () => {
  const { channel } = await openChannel(await testBroker());
  await channel.assertQueue('dead');
  await channel.assertQueue('work', { maxLength: 2, ...TO_DEAD });
  await publishNumbered(channel, 'work', range(0, 3), (number) =>
    number === 1 ? { expiration: '100' } : {},
  );
  expect(numbersOf(await consumeNumbered(channel, 'dead', 2))).toEqual([0, 1]);
});
