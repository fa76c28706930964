import { expect, test } from 'vitest';
import { expectText } from '../../support/browser.js';
import { nodeOptions, testEtcd } from '../../support/cluster.js';
import { useConsole } from '../console/rig.js';
import { fill, SMALL } from './etcd-rig.js';
import { nodesInProcess, settled } from './nodes-in-process.js';

const newConsole = useConsole();

test('the console shows the cluster, drains a node, and raises an alarm for one that is down', async () => {
  const { etcd, nodes } = await nodesInProcess(['mq-1', 'mq-2'], { vhosts: ['shop', 'billing'] });
  const rig = await newConsole(nodeOptions(etcd, 'mq-3'));
  await settled(rig.broker, 3);
  await rig.start();
  await rig.sees('The broker is healthy');
  await rig.follow('Cluster');
  await expectText(rig.row('shop'), 'mq-1, mq-2, mq-3');

  const second = rig.main.getByRole('region', { name: 'Nodes' }).getByRole('row').filter({ hasText: 'mq-2' });
  await rig.act('Drain', {}, second);
  await expectText(second, 'draining');
  await nodes['mq-2'].close();
  await expectText(second, 'draining, down');
  await expectText(rig.row('shop'), 'mq-2 down');
  await rig.follow('Overview');
  await rig.sees('Nodes down: mq-2');
  await rig.sees('Short of copies: /, billing, shop');
});

test('the console raises an alarm for an etcd that is full', async () => {
  const etcd = await testEtcd({ flags: SMALL });
  const rig = await newConsole({ ...nodeOptions(etcd, 'mq-1'), replicas: 1 });
  await fill(etcd);
  await rig.start();
  await rig.sees('etcd refuses writes');
  await rig.follow('Cluster');
  await rig.sees('database space exceeded');
});

test("a single node's console has no such page", async () => {
  const rig = await newConsole();
  await rig.start();
  await rig.sees('The broker is healthy');
  expect(await rig.page.getByRole('link', { name: 'Cluster' }).count()).toBe(0);
});
