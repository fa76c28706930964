import { expect, onTestFinished, test, vi } from 'vitest';
import { openChannel, until } from '../../support/broker.js';
import { testCluster } from '../../support/cluster.js';
import { collect, HOUR } from '../../support/deliveries.js';
import { apiAs } from '../../support/http.js';

const MINUTE = 60_000;

test("times and a group's retries outlive a leader whose wall clock alone has stepped", async () => {
  vi.stubEnv('NODE_OPTIONS', `--import=${new URL('../../support/stepping-clock.js', import.meta.url)}`);
  onTestFinished(() => vi.unstubAllEnvs());
  const cluster = await testCluster();
  const { leader, others } = await cluster.settled();
  const minutesLeft = async (node, owner) =>
    (await apiAs(node).get(`queues/%2F/${owner}/pending`)).items.map(({ due_at }) =>
      Math.round((Date.parse(due_at) - Date.now()) / MINUTE),
    );
  const { channel } = await openChannel(leader);
  const send = (properties) =>
    channel.sendToQueue('work', Buffer.from('x'), { persistent: true, ...properties });
  await channel.assertQueue('work');
  await channel.assertQueue('log', { arguments: { 'x-queue-type': 'stream' } });
  send({ headers: { 'x-deliver-after': 10 * MINUTE } });
  await channel.waitForConfirms();

  process.kill(leader.pid, 'SIGUSR2');
  await expect.poll(() => minutesLeft(leader, 'work')).toEqual([-50]);
  send({ headers: { 'x-deliver-after': 20 * MINUTE } });
  send({ headers: { 'x-deliver-at': Date.now() + HOUR } });
  send({ expiration: 5 * MINUTE });
  await channel.prefetch(10);
  const terms = { 'x-consumer-group': 'g', 'x-retry-delays': [0, 30 * MINUTE] };
  const reader = await collect(channel, 'log', (message) => channel.nack(message), terms);
  channel.sendToQueue('log', Buffer.from('x'));
  await reader.first(2);
  await channel.assertQueue('committed');
  await leader.kill();

  const heir = others[0];
  await until(async () => (await apiAs(heir).call('GET', 'queues/%2F/work/pending')).status === 200);
  expect(await minutesLeft(heir, 'work')).toEqual([10, 20, 60]);
  expect(await minutesLeft(heir, 'log/groups/g')).toEqual([30]);
  expect(await (await openChannel(heir)).channel.get('work')).toBeTruthy();
});
