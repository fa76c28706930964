import { expect } from 'vitest';
import { A_NUMBER } from '../support/answers.ts';
import { test } from '../support/managed-test.ts';
import { eventually, until } from '../support/wait.ts';

test('a rate rises above zero while messages flow', async ({ api, tenant, vhost, client }) => {
  await tenant.declare('q');
  await eventually(async () => {
    await client.send('q', 'body');
    return (await api.get(`/queues/${vhost}/q`)).message_stats.publish_details.rate;
  }).toBeGreaterThan(0);
});

test.for([
  { query: 'msg_rates', pick: (queue) => queue.message_stats?.publish_details },
  { query: 'lengths', pick: (queue) => queue.messages_details },
])(
  '$query age and increment ask for samples, newest first',
  async ({ query, pick }, { api, vhost, client }) => {
    const path = `/queues/${vhost}/${await client.queueWith(['1', '2', '3'])}`;
    const details = await until('a sample of all three messages', async () => {
      const found = pick(await api.get(`${path}?${query}_age=60&${query}_incr=5`));
      return found?.samples?.[0]?.sample === 3 && found;
    });
    expect(details).toMatchObject({ rate: A_NUMBER, avg: A_NUMBER, avg_rate: A_NUMBER });
    const times = details.samples.map(({ timestamp }) => timestamp);
    expect(Math.abs(times[0] - Date.now())).toBeLessThan(60_000);
    expect(times).toEqual(Array.from({ length: 13 }, (_, index) => times[0] - index * 5000));
    expect(pick(await api.get(path))).toEqual({ rate: A_NUMBER });
  },
);

test('the overview and a vhost have samples too', async ({ api, vhost, client }) => {
  await client.queueWith(['body']);
  for (const path of ['/overview', `/vhosts/${vhost}`]) {
    const read = async () => (await api.get(`${path}?msg_rates_age=60&msg_rates_incr=5`)).message_stats;
    await eventually(async () => (await read()).publish_details.samples[0]).toEqual({
      sample: A_NUMBER,
      timestamp: A_NUMBER,
    });
  }
});
