import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryFolder, testBroker, until } from '../../support/broker.js';
import { leveret } from '../../support/cli.js';
import { nodeOptions, numbersBelow, publishNumbers, takeNumbers, testEtcd } from '../../support/cluster.js';
import { ALL, apiAs } from '../../support/http.js';
import { inVhost, nodesInProcess, settled, statusOf } from './nodes-in-process.js';

const VHOSTS = ['north', 'south', 'west'];

function binding(vhost, destination) {
  return { vhost, source: 'events', destination, destination_type: 'queue', routing_key: '#' };
}

const FILE = {
  vhosts: VHOSTS.map((name) => ({ name })),
  permissions: VHOSTS.map((vhost) => ({ user: 'guest', vhost, ...ALL })),
  global_parameters: [{ name: 'colour', value: 'red' }],
  policies: VHOSTS.map((vhost) => ({ vhost, name: 'cap', pattern: '.', definition: { 'max-length': 9000 } })),
  exchanges: VHOSTS.map((vhost) => ({ vhost, name: 'events', type: 'topic', durable: true })),
  queues: VHOSTS.map((vhost) => ({ vhost, name: 'jobs', durable: true })),
  bindings: VHOSTS.map((vhost) => binding(vhost, 'jobs')),
};

test('an import and its dry run span the leaders, and a fault in the part of one changes nothing', async () => {
  const { nodes } = await nodesInProcess(['a', 'b', 'c']);
  const single = apiAs(await testBroker());
  expect(await nodes.b.api.post('dry-run/definitions', FILE)).toEqual(
    await single.post('dry-run/definitions', FILE),
  );
  expect(await nodes.c.api.get('vhosts')).toHaveLength(1);
  expect(await nodes.b.api.post('definitions', FILE)).toEqual(await single.post('definitions', FILE));
  const withoutUsers = async (api) => ({ ...(await api.get('definitions')), users: undefined });
  const before = await withoutUsers(nodes.c.api);
  expect(before).toEqual(await withoutUsers(single));

  const more = {
    ...FILE,
    policies: FILE.policies.map((policy) => ({ ...policy, definition: { 'max-length': 5 } })),
    queues: VHOSTS.flatMap((vhost) => [
      { vhost, name: 'jobs', durable: false },
      { vhost, name: 'more' },
    ]),
  };
  const preview = await single.post('dry-run/definitions', more);
  expect(preview.created).toHaveLength(3);
  for (const { api } of Object.values(nodes))
    expect(await api.post('dry-run/definitions', more)).toEqual(preview);

  for (const vhost of VHOSTS) {
    const answer = await nodes.a.api.call('POST', 'definitions', {
      vhosts: [{ name: 'east' }],
      queues: [...more.queues, { vhost, name: 'bad', arguments: { 'x-max-length': -1 } }],
    });
    expect([answer.status, answer.body.reason]).toEqual([
      400,
      expect.stringMatching(/^queues\[6\] .*x-max-length/),
    ]);
  }
  expect(await withoutUsers(nodes.a.api)).toEqual(before);

  for (const { api } of Object.values(nodes)) {
    expect(await api.post('definitions/south', { queues: [{ name: 'jobs', durable: false }] })).toMatchObject(
      {
        not_applied: [{ entry: 'queues[0]', name: 'jobs' }],
      },
    );
  }
});

test('a first node that is still alone starts with definitions, which arrive when a second joins', async () => {
  const [etcd, folder] = [await testEtcd(), await temporaryFolder()];
  const definitions = join(folder, 'definitions.json');
  await writeFile(
    definitions,
    JSON.stringify({ ...FILE, exchanges: [{ vhost: 'west', name: 'x', type: 'topik' }] }),
  );
  await expect(testBroker({ ...nodeOptions(etcd, 'a'), definitions })).rejects.toThrow(
    "unknown exchange type 'topik'",
  );

  await writeFile(definitions, JSON.stringify(FILE));
  const first = await testBroker({ ...nodeOptions(etcd, 'a'), definitions });
  expect(await statusOf(first, 'vhosts/north')).toBe(200);
  const second = await testBroker(nodeOptions(etcd, 'b'));
  await until(async () => (await apiAs(second).get('policies')).length === 3);
  expect(await apiAs(second).get('bindings?search=events')).toHaveLength(3);
});

test('a backup has the vhosts of every node and seeds a new cluster; a node need not have them all', async () => {
  const { nodes, add } = await nodesInProcess(['a'], { replicas: 1 });
  const folder = await temporaryFolder();
  const [file, dataDir, ownDir] = ['all.backup', 'restored', 'b'].map((name) => join(folder, name));
  const b = await add('b', { dataDir: ownDir });
  await b.api.post('definitions', FILE);
  for (const vhost of VHOSTS) await publishNumbers(inVhost(b, vhost), 'jobs', 3000, { size: 1000 });
  expect(await nodes.a.cli('backup', file)).toMatchObject({ code: 0, stderr: '' });

  await b.close();
  const checked = await leveret('check', '--data-dir', ownDir);
  expect(checked).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("vhost '/': this node has no copy"),
  });
  expect(checked.stdout).toContain('readable messages: 3000): sound');

  expect(await leveret('restore', file, '--data-dir', dataDir)).toMatchObject({ code: 0 });
  await (await testBroker({ dataDir })).close();
  const etcd = await testEtcd();
  await testBroker({ dataDir, ...nodeOptions(etcd, 'seed') });
  const joined = await testBroker(nodeOptions(etcd, 'joined'));
  await settled(joined, 2);
  for (const vhost of VHOSTS)
    expect(await takeNumbers(inVhost(joined, vhost), 'jobs')).toEqual(numbersBelow(3000));
});
