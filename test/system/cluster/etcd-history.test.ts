import { status } from '@grpc/grpc-js';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Etcd } from '../../../src/cluster/etcd/etcd.js';
import { until } from '../../support/broker.js';
import { testEtcd } from '../../support/cluster.js';
import { AS_ROOT, LOGIN, loggingNode, requireLogin, revisionOf } from './etcd-rig.js';

const ALONE = { replicas: 1 };

let changes = 0;

/** Adds that many times 100 kB to etcd's history. */
async function churn(node, times) {
  for (let time = 0; time < times; time++)
    await node.api.put('vhosts/%2F', { description: String(changes++).padEnd(100_000) });
}

function hasHistoryAt(etcd, revision, ...flags) {
  return etcd.control('get', 'any', `--rev=${revision}`, ...flags).then(
    () => true,
    ({ stderr }) => expect(stderr).toContain('has been compacted') && false,
  );
}

async function tallyIn(etcd, ...flags) {
  return JSON.parse(
    (await etcd.control('get', '/leveret/history/tally', '--print-value-only', ...flags)) || '{}',
  );
}

test('a cluster writes more than its etcd holds, which compacts nothing by itself', async () => {
  const etcd = await testEtcd({ flags: ['--quota-backend-bytes=9000000'] });
  const node = await loggingNode(etcd, 'a', ALONE);
  for (let round = 1; round <= 5; round++) {
    const revision = await revisionOf(etcd);
    await churn(node, 20);
    await until(async () => (await tallyIn(etcd)).since > revision);
  }
  expect(await etcd.control('alarm', 'list')).toBe('');
});

test.each([
  { sharing: 'has keys of others', prepare: (etcd) => etcd.control('put', 'other', 'value') },
  { sharing: 'limits the login to the prefix', prepare: requireLogin, login: LOGIN, flags: [AS_ROOT] },
])(
  'an etcd that $sharing keeps its history until the cluster has written too much',
  async ({ prepare, login, flags = [] }) => {
    const etcd = await testEtcd({ flags: ['--bcrypt-cost=4'] });
    await prepare(etcd);
    const node = await loggingNode(etcd, 'a', { ...ALONE, ...login, etcdCompactAfter: '3MB' });
    await churn(node, 20);
    await until(async () => (await tallyIn(etcd, ...flags)).bytes > 2e6);
    expect(await hasHistoryAt(etcd, 1, ...flags)).toBe(true);

    const recent = await revisionOf(etcd, ...flags);
    await churn(node, 11);
    await until(() => node.logged('was compacted').length > 0);
    expect([await hasHistoryAt(etcd, 1, ...flags), await hasHistoryAt(etcd, recent, ...flags)]).toEqual([
      false,
      true,
    ]);
  },
);

test('where the login may not compact, large changes stop before etcd is full', async () => {
  // As recent releases of etcd answer. Debian's 3.4 lets any login compact.
  const denial = Object.assign(new Error('etcdserver: permission denied'), {
    code: status.PERMISSION_DENIED,
  });
  const compact = vi.spyOn(Etcd.prototype, 'compact').mockRejectedValue(denial);
  onTestFinished(() => compact.mockRestore());
  const etcd = await testEtcd();
  const node = await loggingNode(etcd, 'a', { ...ALONE, etcdCompactAfter: '250kB' });
  await churn(node, 3);
  await until(() => node.metric('etcd_compaction_denied'));
  await expect(churn(node, 10)).rejects.toThrow('no large change is made until etcd is compacted');
  await node.api.put('users/small', { password_hash: '', tags: '' });
  expect(node.logged('may not compact')).toHaveLength(1);

  await etcd.control('compact', String(await revisionOf(etcd)));
  await churn(node, 1);
  expect(await node.metric('etcd_compaction_denied')).toBe(0);
});
