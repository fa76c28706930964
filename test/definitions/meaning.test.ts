// Files that RabbitMQ imports, and what they mean there.
import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { restoreBackup } from '../../src/maintenance/restore.js';
import { openChannel, temporaryFolder, testBroker } from '../support/broker.js';
import { ALL, addTenant, apiAs } from '../support/http.js';
import { publishNumbered, range } from '../support/numbered.js';

const vhost = '/';

async function setUp() {
  const broker = await testBroker();
  const api = apiAs(broker);
  /** Gives a line for each thing that is not applied. */
  const load = async (file, path = 'definitions') =>
    ((await api.post(path, file))?.not_applied ?? []).map(({ entry, reason }) => `${entry}: ${reason}`);
  const loginStatus = async (login) => (await apiAs(broker, login).call('GET', 'whoami')).status;
  return { broker, api, load, loginStatus };
}

const lines = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));
const binding = (source, destination, more = {}) => ({
  vhost,
  source,
  destination,
  destination_type: 'queue',
  ...more,
});

describe('queues and exchanges', () => {
  test('are durable unless the file says otherwise, so confirmed messages outlast a restart', async () => {
    const dataDir = await temporaryFolder();
    const first = await testBroker({ dataDir });
    await apiAs(first).post('definitions', {
      queues: [
        { vhost, name: 'orders' },
        { vhost, name: 'passing', durable: false },
      ],
      exchanges: [{ vhost, name: 'events', type: 'fanout', internal: null }],
      bindings: [binding('events', 'orders')],
    });
    await publishNumbered((await openChannel(first)).channel, 'orders', range(0, 3), { persistent: true });
    await first.close();
    const api = apiAs(await testBroker({ dataDir }));
    expect(await api.get('queues')).toMatchObject([{ name: 'orders', messages: 3 }]);
    expect(await api.get('exchanges/%2F/events/bindings/source')).toHaveLength(1);
  });

  test('get their type from x-queue-type alone', async () => {
    const { api, load } = await setUp();
    const queues = [
      { vhost, name: 'a', type: 'quorum' },
      { vhost, name: 'b', type: 'rabbit_quorum_queue', arguments: { 'x-queue-type': 'quorum' } },
      { vhost, name: 'c', arguments: { 'x-queue-type': '' } },
    ];
    expect(await load({ queues })).toEqual(lines(/^queues\[0\]: type: the queue is classic/));
    expect((await api.get('queues')).map(({ type }) => type)).toEqual(['classic', 'quorum', 'classic']);
  });

  test('are made without an argument whose bad value RabbitMQ lets pass', async () => {
    const { api, load } = await setUp();
    const args = { 'x-retry-delays': 'soon', 'x-queue-mode': 'odd', 'x-max-length': 5 };
    expect(
      await load({
        exchanges: [{ vhost, name: 'x', type: 'topic', arguments: { 'alternate-exchange': 5 } }],
        queues: [{ vhost, name: 'q', arguments: args }],
      }),
    ).toEqual(lines(/'alternate-exchange'.*the rest is applied/, /'x-retry-delays'/, /'x-queue-mode'/));
    expect((await api.get('queues/%2F/q')).arguments).toEqual({ 'x-max-length': 5 });
    expect(await api.get('exchanges/%2F/x')).toMatchObject({ type: 'topic' });
  });

  test('are listed where they cannot be made, or exist in another form', async () => {
    const { api, load } = await setUp();
    for (const name of ['bad', 'other']) await api.put(`queues/%2F/${name}`, { durable: true });
    expect(
      await load({
        exchanges: [
          { vhost, name: 'amq.direct', type: 'topic' },
          { vhost, name: 'amq.rabbitmq.trace', type: 'topic' },
          { vhost, name: 'late', type: 'x-delayed-message', arguments: { 'x-delayed-type': 'x-jms-topic' } },
        ],
        queues: [
          { vhost, name: 'q', durable: false, arguments: { 'x-queue-type': 'quorum' } },
          { vhost, name: '' },
          { vhost, name: 'bad', arguments: { 'x-max-length': -1 } },
          { vhost, name: 'other', arguments: { owner: 'ada' } },
        ],
      }),
    ).toEqual(
      lines(
        /inequivalent arg 'type'/,
        /x-jms-topic is not/,
        /must be durable/,
        /is empty/,
        /x-max-length/,
        /'owner'/,
      ),
    );
  });

  test('are all made when the file itself lowers the limit of queues below their number', async () => {
    const { api, load } = await setUp();
    const parameters = [{ vhost, component: 'vhost-limits', name: 'limits', value: { 'max-queues': 1 } }];
    expect(await load({ parameters, queues: ['a', 'b'].map((name) => ({ vhost, name })) })).toEqual([]);
    expect(await api.get('queues')).toHaveLength(2);
    expect(await load({ queues: [{ vhost, name: 'c' }] })).toEqual(lines(/queue limit/));
    expect(
      await load({ vhosts: [{ name: vhost, limits: { 'max-queues': 2 } }], queues: [{ vhost, name: 'c' }] }),
    ).toEqual([]);
  });
});

test('a binding that cannot be made is listed, as those of an internal exchange that an export lacks', async () => {
  const { api, load } = await setUp();
  const file = {
    queues: [{ vhost, name: 'q' }],
    bindings: [
      binding('amq.topic', 'inner', { destination_type: 'exchange' }),
      binding('inner', 'q'),
      binding('amq.topic', 'exclusive'),
      binding('amq.match', 'q', { arguments: { 'x-match': 'some' } }),
      binding('', 'q', { routing_key: 'other' }),
      binding('', 'q', { routing_key: 'q' }),
      binding('amq.topic', 'q'),
    ],
  };
  const advice = /no exchange 'inner'.*declare it and import again/;
  expect(await load(file)).toEqual(
    lines(advice, advice, /no queue 'exclusive'/, /x-match/, /default exchange/),
  );
  await api.put('exchanges/%2F/inner', { type: 'fanout', durable: true, internal: true });
  expect(await load(file)).toHaveLength(3);
  expect((await api.get('definitions')).bindings).toHaveLength(3);
});

test('a policy keeps all its keys, and values at the ends of their range', async () => {
  const { api, load } = await setUp();
  const policies = [
    { vhost, name: 'far', pattern: '^f', priority: 1.5, definition: { 'federation-upstream-set': 'all' } },
    {
      vhost,
      name: 'long',
      pattern: '(?<!-failed)$',
      definition: { 'message-ttl': 4e11, 'consumer-timeout': 0 },
    },
  ];
  const queues = [{ vhost, name: 'q', arguments: { 'x-consumer-timeout': 0 } }];
  expect(await load({ policies, queues })).toEqual(lines(/^policies\[0\]: federation-upstream-set: /));
  expect(await api.get('definitions')).toMatchObject({ policies, queues });
});

test('the same policies again do not end what an upgrade has kept for a queue', async () => {
  const dataDir = await temporaryFolder();
  await restoreBackup('test/fixtures/format-2-policies.backup', dataDir);
  const api = apiAs(await testBroker({ dataDir }));
  const { policies } = await api.get('definitions');
  for (const { definition } of policies) definition['federation-upstream-set'] = 'all';
  await api.post('definitions', { policies });
  expect(await api.get('queues/%2F/orders')).toMatchObject({ messages: 10 });
});

describe('users', () => {
  test.each([
    [{ password_hash: 'AAAA' }, [/password_hash is not.*no password/]],
    [{ password_hash: 'AAAA', hashing_algorithm: 'SHA256' }, [/hashing_algorithm.*no password/]],
    [{}, []],
  ])('lose their password with %j, and the rest is imported', async (given, listed) => {
    const { api, load, loginStatus } = await setUp();
    await api.put('users/ada', { password: 'old', tags: 'management' });
    expect(await load({ users: [{ name: 'ada', tags: 'monitoring', ...given }] })).toEqual(lines(...listed));
    expect(await api.get('users/ada')).toMatchObject({ tags: ['monitoring'], password_hash: '' });
    for (const password of ['old', '']) expect(await loginStatus(`ada:${password}`)).toBe(401);
  });

  test('of an old export have MD5 hashes, a flag for administrators, and permissions of their own', async () => {
    const { api, load, loginStatus } = await setUp();
    const digest = createHash('md5').update('saltsecret').digest();
    const password_hash = Buffer.concat([Buffer.from('salt'), digest]).toString('base64');
    const user = { name: 'ada', password_hash, administrator: true, permissions: { [vhost]: ALL } };
    expect(await load({ rabbit_version: '3.5.7', users: [user] })).toEqual([]);
    expect(await loginStatus('ada:secret')).toBe(200);
    expect(await api.get('users/ada/permissions')).toMatchObject([ALL]);

    await api.delete('permissions/%2F/ada');
    expect(await load({ rabbit_version: '3.5.7', users: [user] })).toEqual(lines(/only a new user/));
    expect(await api.get('users/ada/permissions')).toEqual([]);
  });

  test('are allowed nothing by a pattern that cannot run here', async () => {
    const { broker, api, load } = await setUp();
    const tenant = await addTenant(broker, 'ada');
    await api.put('queues/ada/aa');
    const scope = { user: 'ada', vhost: 'ada' };
    expect(
      await load({
        permissions: [{ ...scope, ...ALL, read: '^(a)\\1' }],
        topic_permissions: [{ ...scope, exchange: 'amq.topic', write: '(?i)^(a++)\\1', read: '' }],
      }),
    ).toEqual(lines(/^permissions\[0\]: read allows nothing/, /write allows nothing/));
    await expect((await openChannel(tenant)).channel.get('aa')).rejects.toThrow('403');
    const message = { routing_key: '', payload: '', payload_encoding: 'string', properties: {} };
    expect((await tenant.api.call('POST', 'exchanges/ada/amq.topic/publish', message)).text).toContain(
      'refused',
    );
  });

  test.each(['a(*SKIP)b', '(*UCP)\\w', '(a)?(?(1)b|c)', '(a(?R)?)'])(
    'are imported beside %s',
    async (read) => {
      const { load } = await setUp();
      const file = { users: [{ name: 'ada' }], permissions: [{ user: 'ada', vhost, ...ALL, read }] };
      expect(await load(file)).toEqual(lines(/read allows nothing/));
    },
  );
});

describe('a policy whose pattern cannot run here', () => {
  const policy = (name, priority, definition, more = {}) => ({
    vhost,
    name,
    pattern: '',
    priority,
    definition,
    ...more,
  });
  const twice = policy(
    'twice',
    1,
    { 'max-length': 1000 },
    { pattern: '^(a)\\1', 'apply-to': 'quorum_queues' },
  );
  const short = policy('short', 0, { 'message-ttl': 1 });
  const queues = [{ vhost, name: 'aa', arguments: { 'x-queue-type': 'quorum' } }];

  test('is listed if no policy with a limit can take its place', async () => {
    const { api, load } = await setUp();
    const others = [
      { ...short, name: 'above', priority: 2 },
      { ...short, name: 'classic', 'apply-to': 'classic_queues' },
      policy('harmless', 0, { 'dead-letter-exchange': 'dead' }),
    ];
    expect(await load({ policies: [twice, ...others], queues })).toEqual(
      lines(/^policies\[0\]: cannot use the pattern.*back-references/),
    );
    expect((await api.get('policies')).map(({ name }) => name)).toEqual(['above', 'classic', 'harmless']);
  });

  test("fails the file if a lower one of the file could drop its queues' messages", async () => {
    const { api } = await setUp();
    const answer = await api.call('POST', 'definitions', { policies: [twice, short] });
    expect(answer).toMatchObject({ status: 400, text: expect.stringMatching(/\(twice\).*'short'/) });
    expect(await api.get('policies')).toEqual([]);
  });

  test('fails the file over a stored lower one only if the file makes a queue', async () => {
    const { api, load } = await setUp();
    await load({ policies: [short] });
    const file = { policies: [twice], queues };
    expect((await api.call('POST', 'definitions', file)).status).toBe(400);
    await load({ queues });
    expect(await load(file)).toEqual(lines(/back-references/));
  });
});

test('a max-age may have any number of digits', async () => {
  const { api, load } = await setUp();
  const age = '1000000000000000s';
  const queues = [{ vhost, name: 'log', arguments: { 'x-queue-type': 'stream', 'x-max-age': age } }];
  const policies = [{ vhost, name: 'long', pattern: '', definition: { 'max-age': age } }];
  expect(await load({ queues, policies })).toEqual([]);
  expect((await api.get('queues/%2F/log')).effective_policy_definition).toEqual({ 'max-age': age });
});

describe('vhosts', () => {
  const metadata = { description: 'in', tags: ['in'], default_queue_type: 'quorum' };

  test('take their settings from metadata first, and lose those that a later file lacks', async () => {
    const { api, load } = await setUp();
    const entry = {
      name: 'v',
      tracing: true,
      description: 'out',
      metadata: { ...metadata, protected_from_deletion: true },
    };
    expect(await load({ vhosts: [entry] })).toEqual(lines(/description: the one in metadata/));
    expect(await api.get('vhosts/v')).toMatchObject(metadata);

    expect(
      await load({ vhosts: [{ name: 'v', default_queue_type: 'quorum', metadata: 'undefined' }] }),
    ).toEqual(lines(/default_queue_type: it counts only in metadata/));
    expect(await api.get('vhosts/v')).toMatchObject({
      description: '',
      tags: [],
      default_queue_type: 'classic',
      tracing: true,
      protected_from_deletion: true,
    });
  });

  test("have RabbitMQ's limits replaced by a parameter, and keep ours", async () => {
    const { api, load } = await setUp();
    const limits = (value) => ({ parameters: [{ vhost, component: 'vhost-limits', name: 'limits', value }] });
    await load(limits({ 'max-queues': 1, 'max-publish-rate': 9 }));
    await load(limits({ 'max-connections': 2 }));
    expect((await api.get('vhosts/%2F')).limits).toEqual({ 'max-connections': 2, 'max-publish-rate': 9 });
  });

  test("keep their own settings when another's export is imported, and gain its protection", async () => {
    const { api, load } = await setUp();
    await api.put('vhosts/prod', { description: 'live', tags: ['eu'] });
    await api.post('vhosts/prod/deletion/protection');
    await api.put('vhosts/copy', { description: 'mine', default_queue_type: 'quorum' });
    expect(await load(await api.get('definitions/prod'), 'definitions/copy')).toEqual(
      lines(/description: the vhost keeps/),
    );
    expect((await api.get('vhosts/copy')).metadata).toEqual({
      description: 'mine',
      tags: ['eu'],
      default_queue_type: 'quorum',
      protected_from_deletion: true,
    });
  });

  test('with another default type export their classic queues in the form that RabbitMQ reads', async () => {
    const { api } = await setUp();
    await api.put('queues/%2F/old', { durable: true });
    await api.put('vhosts/%2F', { default_queue_type: 'quorum' });
    expect((await api.get('definitions')).queues).toMatchObject([
      { arguments: { 'x-queue-type': 'classic' } },
    ]);
  });
});

test('nothing that is unknown is dropped without being listed', async () => {
  const { api, load } = await setUp();
  const cap = { pattern: '', definition: { 'max-length': 1 }, apply_to: 'queues' };
  const listed = await load({
    rabbit_version: '4.3.0',
    explanation: 'Definitions of a cluster',
    schemas: [{ name: 'order' }],
    empty: [],
    users: ['a comment', { name: 'ada', tags: '', email: 'a@example.com', limits: { 'max-joy': 1 } }],
    vhosts: [{ name: 'v', metadata: { owner: 'ada' }, limits: [{ 'max-queues': 1 }] }],
    parameters: [{ vhost, component: 'operator_policy', name: 'cap', value: cap }],
    queues: [{ vhost, name: 'q', 'auto-delete': true, exclusive: true }],
  });
  expect(listed.sort()).toEqual(
    lines(
      /^parameters\[0\]: value.apply_to: not known/,
      /^queues\[0\]: auto-delete, exclusive: not known/,
      /^schemas: .*no such section/,
      /^users\[0\]: it is not an object/,
      /^users\[1\]: email: not known/,
      /^users\[1\]: the limit max-joy/,
      /^vhosts\[0\]: limits: not an object/,
      /^vhosts\[0\]: metadata.owner: not known/,
    ),
  );
  expect(await api.get('queues')).toMatchObject([{ name: 'q', auto_delete: false }]);
  expect(await load({})).toEqual(lines(/^the file: it has none of/));
});
