import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryFolder, testBroker, until } from '../../support/broker.js';
import {
  nodeOptions,
  numbersBelow,
  placementOf,
  publishNumbers,
  takeNumbers,
  testEtcd,
} from '../../support/cluster.js';
import { apiAs } from '../../support/http.js';
import { revisionOf } from './etcd-rig.js';
import { inVhost, settled } from './nodes-in-process.js';

test('nodes refuse a restored etcd even after it has passed its old revision', async () => {
  const [etcd, backups] = [await testEtcd(), await temporaryFolder()];
  const options = {};
  for (const name of ['a', 'b'])
    options[name] = { ...nodeOptions(etcd, name), minInSync: 1, dataDir: await temporaryFolder() };
  const [a, b] = [await testBroker(options.a), await testBroker(options.b)];
  await settled(a, 2);
  await etcd.control('snapshot', 'save', `${backups}/old`);

  // The backup lists b as in sync, and b lacks these.
  await b.close();
  await settled(a, 1);
  await publishNumbers(a, 'jobs', 3);
  const changedAt = async (key) =>
    JSON.parse(await etcd.control('get', '--prefix', `/leveret/state/${key}`, '-wjson')).kvs[0].mod_revision;
  await until(async () => (await changedAt('witnesses/a')) > (await changedAt('vhosts/')));
  await a.close();
  const latest = await revisionOf(etcd);

  const restored = await testEtcd({ snapshot: `${backups}/old` });
  while ((await revisionOf(restored)) <= latest) await restored.control('put', 'other', 'value');
  await expect(testBroker({ ...options.a, etcd: [restored.url] })).rejects.toThrow('etcd has lost changes');
  expect(await takeNumbers(await testBroker(options.a), 'jobs')).toEqual(numbersBelow(3));
});

test('a new cluster is not seeded until it has the data of every vhost of the lost one', async () => {
  const [lost, etcd] = [await testEtcd(), await testEtcd()];
  const folders = { a: await temporaryFolder(), b: await temporaryFolder() };
  const start = (on, name) => testBroker({ ...nodeOptions(on, name), replicas: 1, dataDir: folders[name] });
  const [a, b] = [await start(lost, 'a'), await start(lost, 'b')];
  await apiAs(a).put('vhosts/far');
  await publishNumbers(inVhost(a, 'far'), 'jobs', 3);
  const { id, leader } = await placementOf(lost, 'far');
  expect(leader).toBe('b');
  await Promise.all([a.close(), b.close()]);

  await rm(join(folders.a, 'cluster'));
  await expect(start(etcd, 'a')).rejects.toThrow(`without the data of these vhosts: "far" (vhosts/${id})`);
  await cp(join(folders.b, 'vhosts', id), join(folders.a, 'vhosts', id), { recursive: true });
  expect(await takeNumbers(inVhost(await start(etcd, 'a'), 'far'), 'jobs')).toEqual(numbersBelow(3));
});
