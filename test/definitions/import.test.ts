import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openChannel, temporaryFolder, testBroker } from '../support/broker.js';
import { ALL, apiAs } from '../support/http.js';
import { consumeNumbered, numbersOf, publishNumbered, range } from '../support/numbered.js';

const vhost = 'shop';
const binding = {
  vhost,
  source: 'events',
  destination: 'orders',
  destination_type: 'queue',
  routing_key: 'größe.#',
  arguments: {},
};

function definitions() {
  return {
    users: [
      { name: 'ada', password: 'secret', tags: 'administrator,impersonator', limits: { 'max-channels': 9 } },
    ],
    vhosts: [
      {
        name: vhost,
        limits: [],
        metadata: { description: 'The shop', tags: [], default_queue_type: 'undefined' },
      },
    ],
    permissions: [{ user: 'ada', vhost, ...ALL, configure: '^(?!amq\\.).*' }],
    topic_permissions: [{ user: 'ada', vhost, exchange: 'events', write: '^{username}', read: '' }],
    parameters: [
      { vhost, component: 'vhost-limits', name: 'limits', value: { 'max-queues': 5 } },
      {
        vhost,
        component: 'operator_policy',
        name: 'cap',
        value: { pattern: '', definition: { 'max-length': 100 } },
      },
    ],
    global_parameters: [{ name: 'internal_cluster_id', value: 'x' }],
    policies: [{ vhost, name: 'ha', pattern: '', definition: { 'ha-mode': 'all' } }],
    queues: [
      {
        vhost,
        name: 'orders',
        durable: true,
        arguments: { 'x-message-ttl': 60_000, 'x-queue-type': 'undefined' },
      },
      { vhost, name: 'safe', durable: true, type: 'quorum', arguments: { 'x-queue-type': 'quorum' } },
    ],
    exchanges: [{ vhost, name: 'events', type: 'topic', durable: true, arguments: [] }],
    bindings: [{ ...binding }],
  };
}

async function setUp() {
  const api = apiAs(await testBroker());
  return { api, before: await api.get('definitions') };
}

test.each([
  ['plain JSON', (text) => text],
  ['JSON as Windows saves it', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}\r\n`],
])('%s is imported, and its export makes the same broker again', async (_kind, save) => {
  const { api } = await setUp();
  expect(
    (await api.call('POST', 'definitions', Buffer.from(save(JSON.stringify(definitions(), null, 2))))).status,
  ).toBe(204);
  expect(await api.get('queues/shop')).toMatchObject([
    {
      name: 'orders',
      type: 'classic',
      arguments: { 'x-message-ttl': 60_000 },
      operator_policy: 'cap',
      policy: 'ha',
    },
    { name: 'safe', type: 'quorum' },
  ]);
  const exported = await api.get('definitions');
  expect(exported).toMatchObject({
    bindings: [binding],
    parameters: definitions().parameters,
    topic_permissions: definitions().topic_permissions,
  });

  const copy = await testBroker();
  for (const _again of [false, true])
    expect((await apiAs(copy).call('POST', 'definitions', exported)).status).toBe(204);
  expect(await apiAs(copy, 'ada:secret').get('definitions')).toEqual(exported);
});

test.each([
  ['queues', 1, { arguments: { 'x-max-length': -1 } }, /^queues\[1\] \(safe\): invalid arg 'x-max-length'/],
  ['queues', 0, { vhost: 'missing' }, /^queues\[0\] \(orders\): no vhost 'missing'/],
  ['queues', 0, { vhost: undefined }, /^queues\[0\] \(orders\): it names no vhost/],
  ['queues', 0, { durable: 'yes' }, /^queues\[0\] \(orders\): durable: must be true or false/],
  ['exchanges', 0, { type: 'topik' }, /^exchanges\[0\] \(events\): unknown exchange type 'topik'/],
  ['bindings', 0, { destination_type: 'q' }, /^bindings\[0\] \(events -> orders\): destination_type/],
  ['permissions', 0, { read: '(' }, /^permissions\[0\] \(ada\): cannot use the pattern/],
  ['permissions', 0, { user: 'eve' }, /^permissions\[0\] \(eve\): no user 'eve'/],
  ['users', 0, { password: undefined, password_hash: '<hash>' }, /^users\[0\] \(ada\): password_hash is not/],
  ['policies', 0, { pattern: '(a' }, /^policies\[0\] \(ha\): cannot use the pattern/],
  ['policies', 0, { definition: { overflow: 'no' } }, /^policies\[0\] \(ha\): invalid arg 'x-overflow'/],
])('a fault in %s[%i] (%j) is named and changes nothing', async (section, index, change, reason) => {
  const { api, before } = await setUp();
  const file = definitions();
  Object.assign(file[section][index], change);
  const answer = await api.call('POST', 'definitions', file);
  expect([answer.status, answer.body?.reason]).toEqual([400, expect.stringMatching(reason)]);
  expect(await api.get('definitions')).toEqual(before);
});

test.each([
  [Buffer.from('{\n"queues": [],\n}'), /not valid JSON at line 3/],
  [Buffer.from('\ufeff{"queues": []}', 'utf16le'), /not UTF-8 text/],
  [Buffer.from('[]'), /one JSON object/],
])('a file that is not definitions is refused with the cause (%#)', async (bytes, reason) => {
  expect((await (await setUp()).api.call('POST', 'definitions', bytes)).body.reason).toMatch(reason);
});

test('what is not provided, or exists with other settings, is listed and the rest applied', async () => {
  const { api } = await setUp();
  await api.put('vhosts/shop');
  await api.put('queues/shop/safe', { durable: true });
  const file = definitions();
  file.queues.push({
    vhost,
    name: 'log',
    durable: true,
    arguments: { 'x-queue-type': 'rabbit_mqtt_qos0_queue' },
  });
  file.exchanges.push({ vhost, name: 'hash', type: 'x-recent-history' });
  file.bindings.push({ ...binding, destination: 'log' });
  file.parameters.push({
    vhost,
    component: 'federation-upstream',
    name: 'far',
    value: { uri: 'amqp://u:hunter2@far' },
  });
  file.policies[0].definition['federation-upstream-set'] = 'all';

  const answer = await api.call('POST', 'definitions', file);
  expect(answer.body.not_applied.map(({ entry }) => entry)).toEqual([
    'parameters[2]',
    'policies[0]',
    'exchanges[1]',
    'queues[1]',
    'queues[2]',
    'bindings[1]',
  ]);
  expect(answer.text).not.toContain('hunter2');
  expect(await api.get('definitions/shop')).toMatchObject({
    policies: [{ definition: { 'ha-mode': 'all', 'federation-upstream-set': 'all' } }],
    bindings: [{ destination: 'orders' }],
  });
});

test("a policy's dead letters find the exchange that comes in the same file", async () => {
  const broker = await testBroker();
  const { channel } = await openChannel(broker);
  await channel.assertQueue('work');
  await publishNumbered(channel, 'work', range(0, 100));
  await apiAs(broker).post('definitions/%2F', {
    policies: [
      { name: 'cap', pattern: '^work$', definition: { 'max-length': 10, 'dead-letter-exchange': 'dead' } },
    ],
    exchanges: [{ name: 'dead', type: 'fanout' }],
    queues: [{ name: 'dead' }],
    bindings: [{ source: 'dead', destination: 'dead', destination_type: 'queue' }],
  });
  expect(numbersOf(await consumeNumbered(channel, 'dead', 90))).toEqual(range(0, 90));
});

test('an import gives no queue a type or a policy that it did not have', async () => {
  const { api } = await setUp();
  await api.put('vhosts/shop', { default_queue_type: 'quorum' });
  await api.post('definitions/shop', {
    policies: [
      { name: 'federate', pattern: '', priority: 1, definition: { 'federation-upstream-set': 'all' } },
      { name: 'expire', pattern: '', definition: { 'message-ttl': 1 } },
    ],
    queues: [{ name: 'work', durable: true, type: 'classic' }],
  });
  expect(await api.get('queues/shop/work')).toMatchObject({ type: 'classic', policy: 'federate' });
});

test('a file given at the start replaces guest, and a bad one stops the start', async () => {
  const file = join(await temporaryFolder(), 'definitions.json');
  await writeFile(file, JSON.stringify(definitions()));
  const broker = await testBroker({ definitions: file });
  expect(await apiAs(broker, 'ada:secret').get('users')).toMatchObject([{ name: 'ada' }]);

  await writeFile(file, JSON.stringify({ queues: [{ name: 'orders' }] }));
  expect(await apiAs(await testBroker({ definitions: file })).get('queues')).toMatchObject([
    { vhost: '/', name: 'orders' },
  ]);

  await writeFile(file, JSON.stringify({ queues: [{}] }));
  await expect(testBroker({ definitions: file })).rejects.toMatchObject({
    code: 'INVALID_DEFINITIONS',
    message: `cannot import ${file}: queues[0]: name: is missing`,
  });
});
