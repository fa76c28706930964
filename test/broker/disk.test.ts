import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { DiskAlarm } from '../../src/broker/disk-alarm.js';
import { openChannel, temporaryFolder, testBroker, until } from '../support/broker.js';
import { apiAs } from '../support/http.js';
import { consumeNumbered, numbersOf, publishNumbered, range } from '../support/numbered.js';

test('low disk blocks publishers while consumers drain, and clears by itself', async () => {
  const freeBytes = vi.spyOn(DiskAlarm.prototype, 'freeBytes').mockResolvedValue(2000);
  onTestFinished(() => freeBytes.mockRestore());
  const broker = await testBroker({ dataDir: await temporaryFolder(), diskFreeLimit: 1000 });
  const alarms = async () => (await apiAs(broker).call('GET', 'health/checks/alarms')).status;
  const { connection, channel } = await openChannel(broker);
  await channel.assertQueue('work');
  await publishNumbered(channel, 'work', range(0, 10), { persistent: true });

  freeBytes.mockResolvedValue(999);
  await until(async () => (await alarms()) === 503);
  const publishing = publishNumbered(channel, 'work', range(10, 20), { persistent: true });
  expect(await once(connection, 'blocked')).toEqual(['low on disk']);
  const consumer = (await openChannel(broker)).channel;
  expect(numbersOf(await consumeNumbered(consumer, 'work', 10))).toEqual(range(0, 10));
  expect((await consumer.checkQueue('work')).messageCount).toBe(0);

  freeBytes.mockResolvedValue(2000);
  await Promise.all([publishing, once(connection, 'unblocked')]);
  expect(numbersOf(await consumeNumbered(consumer, 'work', 10))).toEqual(range(10, 20));
  expect(await alarms()).toBe(200);
});
