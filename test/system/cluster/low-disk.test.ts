import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { DiskAlarm } from '../../../src/broker/disk-alarm.js';
import { temporaryFolder, until } from '../../support/broker.js';
import { placementOf, publishNumbers } from '../../support/cluster.js';
import { captureLog } from '../../support/log.js';
import { leaderOf, nodesInProcess, settled } from './nodes-in-process.js';

const MIB = 2 ** 20;

/** Sets what the disk of a data folder has free. */
function fakeDisks() {
  const free = new Map();
  const spy = vi.spyOn(DiskAlarm.prototype, 'freeBytes').mockImplementation(async function () {
    return free.get(this.space.path) ?? 500 * MIB;
  });
  onTestFinished(() => spy.mockRestore());
  return free;
}

test('a node takes a whole copy only when it has room for it', async () => {
  const free = fakeDisks();
  const { nodes, add, etcd } = await nodesInProcess(['a', 'b']);
  await publishNumbers(nodes.a, 'jobs', 400, { size: 100_000 });
  const dataDir = await temporaryFolder();
  const { logger, logged } = captureLog('error');
  free.set(dataDir, 140 * MIB);
  await add('c', { dataDir, logger });
  await until(() => logged('more than the disk has').length > 0);
  expect((await placementOf(etcd)).inSync).toEqual(['a', 'b']);

  free.clear();
  await settled(nodes.a, 3);
});

test('the commit logs for an absent node go when a follower is low on disk, though nothing is committed', async () => {
  const free = fakeDisks();
  const { nodes, add, etcd } = await nodesInProcess(['a', 'b']);
  const dataDir = await temporaryFolder();
  await add('c', { dataDir });
  await settled(nodes.a, 3);
  const leader = nodes[await leaderOf(nodes.a, '/')];
  await nodes[leader.name === 'a' ? 'b' : 'a'].close();
  await publishNumbers(leader, 'jobs', 10_000, { size: 1000 });
  const log = join(dataDir, 'vhosts', (await placementOf(etcd)).id, 'log');
  await until(async () => (await readdir(log).catch(() => [])).length > 3);

  free.set(dataDir, MIB);
  await until(async () => (await readdir(log)).length === 0);
});
