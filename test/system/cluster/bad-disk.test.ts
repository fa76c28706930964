import { expect, onTestFinished, test, vi } from 'vitest';
import { CopyFolder } from '../../../src/cluster/replication/copy-folder.js';
import { SeenIds } from '../../../src/engine/queue/seen-ids.js';
import { openChannel, temporaryFolder, testBroker, until } from '../../support/broker.js';
import {
  nodeOptions,
  numbersBelow,
  placementOf,
  publishNumbers,
  takeNumbers,
  testEtcd,
} from '../../support/cluster.js';
import { holdWrites } from '../../support/slow-disk.js';
import { inVhost, leaderOf, nodesInProcess } from './nodes-in-process.js';

test.each(['is stuck', 'fails'])(
  'a leader whose disk %s confirms nothing, steps down and later follows',
  async (fault) => {
    const etcd = await testEtcd();
    const nodes = {};
    for (const name of 'abc') {
      const dataDir = await temporaryFolder();
      nodes[name] = { dataDir, ...(await testBroker({ dataDir, ...nodeOptions(etcd, name) })) };
    }
    const allInSync = () => until(async () => (await placementOf(etcd)).inSync.length === 3);
    await allInSync();
    const { leader } = await placementOf(etcd);
    await publishNumbers(nodes[leader], 'jobs', 10);
    const { channel, closed } = await openChannel(nodes[leader]);
    await channel.assertQueue('unconfirmed');

    const disk = holdWrites(nodes[leader].dataDir);
    channel.sendToQueue('unconfirmed', Buffer.from('0'), { persistent: true });
    const confirmed = channel.waitForConfirms().then(
      () => true,
      () => false,
    );
    await until(() => disk.writes.length >= 3);
    if (fault === 'fails') disk.fail(new Error('EIO'));
    expect([(await closed).code, await confirmed]).toEqual([320, false]);

    await publishNumbers(nodes[leader], 'jobs', 10, { first: 10 });
    expect((await placementOf(etcd)).leader).not.toBe(leader);
    disk.release();
    await allInSync();
    expect(await takeNumbers(nodes[leader], 'jobs')).toEqual(numbersBelow(20));
  },
);

const NEVER = () => new Promise(() => {});

function spyOn(owner, name) {
  const spy = vi.spyOn(owner, name);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

test('a new vhost whose founder cannot make its copy is founded by another node', async () => {
  const { nodes } = await nodesInProcess(['a', 'b', 'c']);
  const { openOrCreate } = CopyFolder.prototype;
  let failing: CopyFolder;
  spyOn(CopyFolder.prototype, 'openOrCreate').mockImplementation(function () {
    failing ??= this;
    return this === failing ? Promise.reject(new Error('EIO')) : openOrCreate.call(this);
  });
  await nodes.a.api.put('vhosts/new');
  await publishNumbers(inVhost(nodes.a, 'new'), 'jobs', 3);
  expect(await takeNumbers(inVhost(nodes.b, 'new'), 'jobs')).toEqual([0, 1, 2]);
});

test('a node stops, and another leads, while its vhost is still loading', async () => {
  const { nodes } = await nodesInProcess(['a', 'b', 'c']);
  const { channel } = await openChannel(nodes.a);
  await channel.assertQueue('once', { arguments: { 'x-deduplication-window': 600_000 } });
  channel.sendToQueue('once', Buffer.from('1'), { messageId: 'one' });
  await channel.waitForConfirms();
  const first = nodes[await leaderOf(nodes.a, '/')];
  const load = spyOn(SeenIds.prototype, 'load').mockImplementationOnce(NEVER);
  await first.api.post(`cluster/nodes/${first.name}/drain`);
  await until(() => load.mock.calls.length > 0);

  await nodes[await leaderOf(first, '/')].close();
  expect(await takeNumbers(first, 'once')).toEqual([1]);
});
