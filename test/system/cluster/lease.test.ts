import { expect, onTestFinished, test } from 'vitest';
import { until } from '../../support/broker.js';
import { publishNumbers, testEtcd } from '../../support/cluster.js';
import { startEtcdProxy } from '../../support/etcd.js';
import { loggingNode } from './etcd-rig.js';
import { statusOf } from './nodes-in-process.js';

const ALONE = { replicas: 1 };
const MEMBER = '/leveret/state/members/a';

async function leasesIn(etcd) {
  return (await etcd.control('lease', 'list')).trim().split('\n').slice(1);
}

test('behind etcd grpc-proxy a node keeps its lease, and reports and mends its loss', async () => {
  const etcd = await testEtcd();
  const proxy = await startEtcdProxy(etcd);
  onTestFinished(proxy.stop);
  const node = await loggingNode(proxy, 'a', ALONE);
  const [own] = await leasesIn(etcd);

  // A later lease that nobody renews shows when the node's would have ended.
  const [, later] = (await etcd.control('lease', 'grant', '4')).split(' ');
  await until(async () => !(await leasesIn(etcd)).includes(later));
  expect(await leasesIn(etcd)).toEqual([own]);
  expect(await node.metric('leases_lost_total')).toBe(0);

  await etcd.control('lease', 'revoke', own);
  await until(() => node.logged('has joined again').length === 1);
  expect(node.logged('has lost its lease')).toHaveLength(1);
  expect(await node.metric('leases_lost_total')).toBe(1);
  await publishNumbers(node, 'jobs', 1);
});

test('a node whose name has been taken says why it cannot join again', async () => {
  const etcd = await testEtcd();
  const node = await loggingNode(etcd, 'a', ALONE);
  await etcd.control('put', MEMBER, JSON.stringify({ life: 'other', host: '127.0.0.1', port: 0 }));
  await until(() => node.logged('cannot join again').length > 0);
  expect(node.logged('cannot join again')).toMatchObject([
    { reason: expect.stringContaining('is already running') },
  ]);
  expect(await statusOf(node, '/healthz')).toBe(503);
  expect(await leasesIn(etcd)).toHaveLength(1);

  await etcd.control('del', MEMBER);
  await until(async () => (await statusOf(node, '/healthz')) === 200);
});

test('a node goes by the lease that etcd grants, and waits out that of its last run', async () => {
  const etcd = await testEtcd({ flags: ['--election-timeout=5000', '--heartbeat-interval=100'] });
  const [, lease] = (await etcd.control('lease', 'grant', '3')).split(' ');
  const lastRun = { life: 'last', host: '127.0.0.1', port: 0 };
  await etcd.control('put', `--lease=${lease}`, MEMBER, JSON.stringify(lastRun));

  const node = await loggingNode(etcd, 'a', ALONE);
  expect(await node.api.get('cluster')).toMatchObject({ lease_seconds: 8 });
  expect(node.logged('no shorter lease')).toMatchObject([{ asked: 3, granted: 8 }]);
});
