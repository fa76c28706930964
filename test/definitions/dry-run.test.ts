import { expect, test } from 'vitest';
import { openChannel, testBroker } from '../support/broker.js';
import { leveret } from '../support/cli.js';
import { folderWith } from '../support/definitions.js';
import { ALL, apiAs } from '../support/http.js';
import { publishNumbered, range } from '../support/numbered.js';

const vhost = 'shop';
const binding = {
  vhost,
  source: 'events',
  destination: 'orders',
  destination_type: 'queue',
  routing_key: '#',
};
const FILE = {
  vhosts: [{ name: vhost }],
  users: [{ name: 'ada', password: 'hunter2', tags: 'management' }],
  permissions: [{ user: 'ada', vhost, ...ALL }],
  global_parameters: [{ name: 'cluster_name', value: 'old' }],
  parameters: [
    {
      vhost,
      component: 'shovel',
      name: 'copy',
      value: {
        'src-uri': 'amqp:///shop',
        'src-queue': 'orders',
        'dest-uri': 'amqp:///shop',
        'dest-queue': 'done',
      },
    },
  ],
  policies: [{ vhost, name: 'cap', pattern: '^o', definition: { 'max-length': 9 } }],
  exchanges: [{ vhost, name: 'events', type: 'topic' }],
  queues: [{ vhost, name: 'orders' }],
  bindings: [binding, binding, { ...binding, destination: 'typo' }],
};

test('a dry run changes nothing, and tells what the import then does', async () => {
  const api = apiAs(await testBroker());
  const before = await api.get('definitions');
  const { created, changed, not_applied } = await api.post('dry-run/definitions', FILE);
  expect(await api.get('definitions')).toEqual(before);
  expect(created.map(({ kind, name }) => `${kind} ${name}`)).toEqual([
    'vhost shop',
    'shovel copy',
    'user ada',
    'permission ada',
    'policy cap',
    'exchange events',
    'queue orders',
    'binding events -> orders',
  ]);
  expect(changed).toEqual([]);
  expect(not_applied).toHaveLength(2);
  expect(await api.post('definitions', FILE)).toEqual({ not_applied });
  expect(await api.post('dry-run/definitions', FILE)).toEqual({ created: [], changed: [], not_applied });
});

test('it names the fields that would change, with no password, and the queues that a policy would reach', async () => {
  const broker = await testBroker();
  const api = apiAs(broker);
  await api.put('users/ada', { password: 'old', tags: 'management' });
  await api.put('policies/%2F/cap', { pattern: '^none$', definition: { 'max-length': 1 } });
  const { channel } = await openChannel(broker);
  for (const queue of ['orders', 'other']) await channel.assertQueue(queue);
  await publishNumbered(channel, 'orders', range(0, 3));

  const { changed } = await api.post('dry-run/definitions', {
    users: FILE.users,
    policies: [{ vhost: '/', name: 'cap', pattern: '^orders$', definition: { 'max-length': 1 } }],
  });
  expect(changed).toEqual([
    { kind: 'user', name: 'ada', detail: 'password' },
    { kind: 'policy', vhost: '/', name: 'cap', detail: 'pattern' },
    { kind: 'queue', vhost: '/', name: 'orders', detail: 'settings from policies: {"max-length":1}' },
  ]);
  expect((await channel.checkQueue('orders')).messageCount).toBe(3);
});

test('it refuses what an import refuses, and a guessed parameter imports nothing', async () => {
  const api = apiAs(await testBroker());
  const bad = { exchanges: [{ name: 'x', type: 'topik' }] };
  const refusal = await api.call('POST', 'dry-run/definitions/%2F', bad);
  expect([refusal.status, refusal.body]).toEqual([
    400,
    (await api.call('POST', 'definitions/%2F', bad)).body,
  ]);
  expect((await api.call('POST', 'definitions?dry_run=true', FILE)).body.reason).toContain('/api/dry-run/');
  expect(await api.get('vhosts')).toHaveLength(1);
});

test('the command line shows it', async () => {
  const broker = await testBroker();
  const folder = await folderWith({ 'shop.json': FILE });
  const { code, stdout } = await leveret(
    'definitions',
    'import',
    folder,
    '--dry-run',
    '--url',
    broker.httpUrl,
  );
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /queue +shop +orders\n.*shop.json: bindings\[2\].*8 to create, 0 to change, 2 not applied/s,
  );
  expect(await apiAs(broker).get('vhosts')).toHaveLength(1);
});
