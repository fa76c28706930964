import { expect, test } from 'vitest';
import { DataFolder } from '../../src/storage/folder/data-folder.js';
import { openChannel, temporaryFolder, testBroker } from '../support/broker.js';
import { apiAs } from '../support/http.js';
import { publishNumbered } from '../support/numbered.js';
import { shovelsOf } from '../support/shovels.js';

const A_TO_B = { 'src-queue': 'a', 'dest-queue': 'b' };

async function setUp() {
  const broker = await testBroker();
  const api = apiAs(broker);
  for (const vhost of ['prod', 'staging', 'archive']) await api.put(`vhosts/${vhost}`);
  return { broker, api };
}

test('the shovels of a vhost that is imported as another follow it there', async () => {
  const { broker, api } = await setUp();
  await shovelsOf(broker, 'prod').put('within', A_TO_B);
  await shovelsOf(broker, 'prod').put('out', {
    'src-queue': 'c',
    'dest-uri': 'amqp:///archive',
    'dest-queue': 'c',
  });
  await api.post('definitions/staging', await api.get('definitions/prod'));
  const shovels = shovelsOf(broker, 'staging');
  await shovels.reaches('within', {
    state: 'running',
    src_uri: 'amqp:///staging',
    dest_uri: 'amqp:///staging',
  });
  await shovels.reaches('out', { state: 'running', src_uri: 'amqp:///staging', dest_uri: 'amqp:///archive' });
  await publishNumbered((await openChannel({ url: `${broker.url}/staging` })).channel, 'a', [1]);
  await shovels.reaches('within', { forwarded: 1 });
  expect(await api.get('queues/prod/a')).toMatchObject({ consumers: 1 });
});

test.each([
  [
    'an older export',
    {},
    ['amqp:///prod', 'amqp://guest@/prod'],
    ['amqp:///staging', 'amqp://guest@/staging'],
  ],
  [
    'an export of /',
    { original_vhost_name: '/' },
    ['amqp://', 'amqp:///prod'],
    ['amqp:///staging', 'amqp:///prod'],
  ],
  [
    'an export of the same vhost',
    { original_vhost_name: 'staging' },
    ['amqp:///prod', 'amqp:///prod'],
    ['amqp:///prod', 'amqp:///prod'],
  ],
  ['an older export that names two vhosts', {}, ['amqp:///prod', 'amqp:///archive'], 'original_vhost_name'],
  [
    'an export that reaches prod by its address',
    { original_vhost_name: 'prod' },
    ['amqp://127.0.0.1:PORT/prod', 'amqp:///prod'],
    "may be the vhost 'prod'",
  ],
])('the URIs in %s', async (_, facts, uris, expected) => {
  const { broker, api } = await setUp();
  const [source, destination] = uris.map((uri) => uri.replace('PORT', `${broker.amqpPort}`));
  const value = { ...A_TO_B, 'src-uri': source, 'dest-uri': destination };
  const file = {
    rabbitmq_version: '3.10.8',
    ...facts,
    parameters: [{ component: 'shovel', name: 's', value }],
  };
  const answer = await api.post('definitions/staging', file);
  const stored = (await api.get('parameters/shovel')).map(({ value }) => [
    value['src-uri'],
    value['dest-uri'],
  ]);
  if (Array.isArray(expected)) expect(stored).toEqual([expected]);
  else
    expect([stored, answer.not_applied]).toMatchObject([[], [{ reason: expect.stringContaining(expected) }]]);
});

test('a shovel whose source is its destination is refused, and in an import it is listed', async () => {
  const { broker, api } = await setUp();
  const shovels = shovelsOf(broker);
  for (const value of [
    { 'src-queue': 'a', 'dest-queue': 'a', 'dest-uri': 'amqp://' },
    { 'src-queue': 'a', 'dest-queue': 'a', 'src-uri': broker.url, 'dest-uri': [`${broker.url}/%2F`] },
    { 'src-queue': 'a', 'dest-exchange': '', 'dest-exchange-key': 'a' },
    { 'src-queue': 'a' },
    { 'src-exchange': 'x' },
    { 'src-exchange': 'x', 'src-exchange-key': 'k', 'dest-exchange': 'x', 'dest-exchange-key': 'k' },
    { 'src-queue': 'amq.shovel.s.parked', 'dest-queue': 'b' },
  ])
    expect([value, (await shovels.attempt('s', value)).status]).toEqual([value, 400]);
  await shovels.put('rekey', {
    'src-exchange': 'amq.direct',
    'src-exchange-key': 'old',
    'dest-exchange-key': 'new',
  });

  await shovelsOf(broker, 'prod').put('s', {
    'src-queue': 'a',
    'dest-uri': 'amqp:///staging',
    'dest-queue': 'a',
  });
  expect(
    (await api.post('definitions/staging', await api.get('definitions/prod'))).not_applied,
  ).toMatchObject([{ name: 's', reason: expect.stringContaining('must differ') }]);
});

test('such a shovel that is already stored does not run, and can be edited', async () => {
  const dataDir = await temporaryFolder();
  await (await testBroker({ dataDir })).close();
  const folder = await DataFolder.open(dataDir);
  const [vhost] = folder.catalog.list<object>('vhost');
  const value = { 'src-uri': 'amqp://', 'dest-uri': 'amqp://', 'src-queue': 'a', 'dest-queue': 'a' };
  const record = { ...vhost, shovels: [{ name: 's', id: crypto.randomUUID(), user: 'guest', value }] };
  await folder.catalog.save([{ kind: 'vhost', name: '/', record }]);
  await folder.close();

  const shovels = shovelsOf(await testBroker({ dataDir }));
  await shovels.reaches('s', { state: 'terminated', reason: expect.stringContaining('must differ') });
  await shovels.put('s', A_TO_B);
  await shovels.reaches('s', { state: 'running' });
});

test.each(['prod', 'archive'])(
  'the queue that a shovel of %s binds to its exchange is not exported, since no imported shovel would read it',
  async (vhost) => {
    const { broker, api } = await setUp();
    const shovels = shovelsOf(broker, vhost);
    await shovels.put('s', { 'src-uri': 'amqp:///prod', 'src-exchange': 'amq.fanout', 'dest-queue': 'b' });
    await shovels.reaches('s', { state: 'running' });
    for (const path of ['definitions', 'definitions/prod']) {
      const { queues, bindings } = await api.get(path);
      expect([queues.filter(({ name }) => name !== 'b'), bindings]).toEqual([[], []]);
    }
  },
);
