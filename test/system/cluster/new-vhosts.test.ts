import { expect, test } from 'vitest';
import { until } from '../../support/broker.js';
import { publishNumbers, takeNumbers, testCluster } from '../../support/cluster.js';
import { apiAs } from '../../support/http.js';
import { inVhost } from './nodes-in-process.js';

test('a new vhost whose founder has died is opened by another node', async () => {
  const cluster = await testCluster();
  await cluster.settled();
  // The first node by name places vhosts, so the last is the one to die.
  const [living, , dying] = Object.keys(cluster.nodes)
    .sort()
    .map((name) => cluster.nodes[name]);
  const api = apiAs(living);
  // The founder is the node that leads least. A dead node counts as running until its lease ends.
  for (let count = 0; ; count++) {
    const [first, second, last] = (await api.get('cluster')).nodes.map(({ leaders }) => leaders);
    if (last < Math.min(first, second)) break;
    await api.put(`vhosts/filler-${count}`);
  }
  await dying.kill();

  const creating = api.put('vhosts/new');
  await until(async () => (await cluster.placement('new')).founder === dying.name);
  await creating;
  await publishNumbers(inVhost(living, 'new'), 'jobs', 3);
  expect(await takeNumbers(inVhost(living, 'new'), 'jobs')).toEqual([0, 1, 2]);
});
