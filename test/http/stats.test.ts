import { expect, onTestFinished, test, vi } from 'vitest';
import { openChannel, testBroker } from '../support/broker.js';
import { apiAs } from '../support/http.js';
import { publishNumbered, range } from '../support/numbered.js';

test('rates and samples follow the traffic', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'Date', 'performance'] });
  onTestFinished(() => vi.useRealTimers());
  const broker = await testBroker();
  const { channel } = await openChannel(broker);
  const stats = async () =>
    (await apiAs(broker).get('queues/%2F/work?msg_rates_age=15&msg_rates_incr=5')).message_stats;
  await channel.assertQueue('work');
  for (const count of [50, 100, 200]) {
    await publishNumbered(channel, 'work', range(0, count));
    await vi.advanceTimersByTimeAsync(5000);
  }

  const { publish, publish_details: details } = await stats();
  expect([publish, details.rate, details.avg_rate]).toEqual([350, 40, 23.3]);
  expect(details.samples.map(({ sample }) => sample)).toEqual([350, 150, 50, 0]);
  await vi.advanceTimersByTimeAsync(5000);
  expect((await stats()).publish_details.rate).toBe(0);
});
