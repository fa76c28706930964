import { once } from 'node:events';
import { expect, test } from 'vitest';
import { openChannel, until } from '../../support/broker.js';
import { numbersBelow, publishNumbers, takeNumbers, testEtcd } from '../../support/cluster.js';
import { captureLog } from '../../support/log.js';
import { AS_ROOT, fill, LOGIN, lineTo, loggingNode, requireLogin, revisionOf, SMALL } from './etcd-rig.js';
import { leaderOf, settled, statusOf } from './nodes-in-process.js';

/** The steps in docs/etcd.md. */
async function makeRoom(etcd) {
  await etcd.control('compact', '--physical', String(await revisionOf(etcd)));
  await etcd.control('defrag');
  await etcd.control('alarm', 'disarm');
}

const grant = (rights) => (etcd) =>
  etcd.control(AS_ROOT, 'role', 'grant-permission', '--prefix', 'broker', rights, '/leveret/');

const FAULTS = [
  { reason: 'database space exceeded', flags: SMALL, begin: fill, end: makeRoom },
  { reason: 'permission denied', login: LOGIN, begin: grant('read'), end: grant('readwrite') },
];

test.each(FAULTS)(
  'an etcd that says "$reason" to writes raises an alarm, holds publishers, and is recovered from',
  async ({ reason, flags = [], login, begin, end }) => {
    const etcd = await testEtcd({ flags: [...flags, '--bcrypt-cost=4'] });
    if (login) await requireLogin(etcd);
    const nodes = [];
    for (const name of ['a', 'b', 'c']) nodes.push(await loggingNode(etcd, name, login));
    await settled(nodes[0], 3);
    const leading = await leaderOf(nodes[0], '/');
    const leader = nodes.find(({ name }) => name === leading);
    const [other, failing] = nodes.filter((node) => node !== leader);
    const checks = (...names) => Promise.all(names.map((name) => statusOf(other, `health/checks/${name}`)));
    await publishNumbers(other, 'jobs', 1);

    // The cluster is quiet, so no write of its own would tell.
    await begin(etcd);
    for (const node of nodes) await until(() => node.metric('etcd_refuses_writes'));
    expect(await checks('alarms', 'local-alarms', 'node-is-quorum-critical')).toEqual([503, 503, 503]);
    expect(await checks('virtual-hosts', 'is-in-service')).toEqual([200, 200]);
    expect((await other.api.get('overview')).alarms.cluster.etcd_refuses_writes).toBe(true);
    expect((await other.cli('status')).stdout).toContain('etcd refuses writes');
    expect((await other.cli('cluster', 'status')).stdout).toContain(reason);
    expect(await other.api.call('PUT', 'vhosts/new', {})).toMatchObject({
      status: 503,
      body: { reason: expect.stringContaining(reason) },
    });
    await publishNumbers(other, 'jobs', 1, { first: 1 });

    await failing.close();
    await until(async () => (await other.api.get('cluster')).vhosts[0].state === 'blocked');
    const { connection, channel } = await openChannel(other);
    const blocked = once(connection, 'blocked');
    channel.sendToQueue('jobs', Buffer.from('2'), { persistent: true });
    expect(await blocked).toEqual(['a copy of the vhost has failed, and etcd takes no write to drop it']);
    expect([...(await checks('virtual-hosts')), await statusOf(other, 'aliveness-test/%2F')]).toEqual([
      503, 503,
    ]);

    const unblocked = once(connection, 'unblocked');
    await end(etcd);
    await Promise.all([unblocked, channel.waitForConfirms()]);
    await until(async () => (await checks('alarms'))[0] === 200);
    expect(await takeNumbers(other, 'jobs')).toEqual(numbersBelow(3));
    expect(leader.logged('etcd refuses writes')).toMatchObject([{ reason: expect.stringContaining(reason) }]);
    expect(leader.logged('etcd takes writes again')).toHaveLength(1);
  },
);

test('nodes whose leases end while etcd refuses writes go on serving, and join again', async () => {
  const etcd = await testEtcd({ flags: SMALL });
  const nodes = [await loggingNode(etcd, 'a'), await loggingNode(etcd, 'b')];
  await settled(nodes[0], 2);
  await fill(etcd);
  for (const node of nodes) await until(() => node.metric('etcd_refuses_writes'));
  const [, ...leases] = (await etcd.control('lease', 'list')).trim().split('\n');
  for (const lease of leases) await etcd.control('lease', 'revoke', lease);

  for (const [first, node] of nodes.entries()) {
    await until(() => node.logged('cannot join again').length > 0);
    expect(await statusOf(node, '/healthz')).toBe(200);
    await publishNumbers(node, 'jobs', 1, { first });
  }
  await makeRoom(etcd);
  for (const node of nodes) await until(() => node.logged('has joined again').length > 0);
  await settled(nodes[0], 2);
  expect(await takeNumbers(nodes[1], 'jobs')).toEqual([0, 1]);
});

test('a node waits at its start for a full etcd, and its probes store nothing', async () => {
  const etcd = await testEtcd({ flags: SMALL });
  await fill(etcd);
  const capture = captureLog('info');
  const starting = loggingNode(etcd, 'a', { replicas: 1 }, capture);
  await until(() => capture.logged('database space exceeded').length > 0);
  await makeRoom(etcd);
  await publishNumbers(await starting, 'jobs', 1);
  expect(await etcd.control('get', '--prefix', '--keys-only', '/leveret/')).not.toContain('probe');
});

test('writes that keep failing with no refusal raise the alarm too, while reads work', async () => {
  const line = await lineTo(await testEtcd());
  const node = await loggingNode(line, 'a', { replicas: 1 });
  line.dropsAt = (text) => text.includes('/probe');
  await until(() => node.metric('etcd_refuses_writes'));
  line.dropsAt = () => false;
  await until(async () => (await statusOf(node, 'health/checks/alarms')) === 200);
});
