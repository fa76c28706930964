import { describe, expect } from 'vitest';
import { A_STRING, badRequest, NO_CONTENT } from '../support/answers.ts';
import { FULL_RIGHTS } from '../support/api.ts';
import { differs } from '../support/broker.ts';
import { test } from '../support/managed-test.ts';
import { hashedPassword } from '../support/password-hash.ts';
import { until } from '../support/wait.ts';

const DURABLE = { durable: true, auto_delete: false };

/** One vhost's definitions, as its export has them. */
const TOPOLOGY = {
  queues: [{ name: 'q', ...DURABLE, arguments: { 'x-max-length': 5 } }],
  exchanges: [{ name: 'x', type: 'topic', ...DURABLE, arguments: {} }],
  bindings: [{ source: 'x', destination: 'q', destination_type: 'queue', routing_key: 'a.*', arguments: {} }],
  policies: [
    { name: 'p', pattern: '^q$', 'apply-to': 'queues', priority: 1, definition: { 'max-length': 2 } },
  ],
};

const mapLists = (lists: object, change) =>
  Object.fromEntries(Object.entries(lists).map(([kind, entries]) => [kind, change(entries, kind)]));

const inVhost = (vhost: string) =>
  mapLists(TOPOLOGY, (entries) => entries.map((entry) => ({ vhost, ...entry })));

/** RabbitMQ's export fails if another test deletes a vhost meanwhile. */
async function exportAll(api) {
  const { body } = await until('an export', async () => {
    const answer = await api.answer('GET', '/definitions');
    return answer.status === 200 && answer;
  });
  return body;
}

describe('of one vhost', () => {
  test('an import routes messages, and is exported again', async ({ api, vhost, client }) => {
    expect(await api.answer('POST', `/definitions/${vhost}`, TOPOLOGY)).toEqual(NO_CONTENT);
    for (const body of ['1', '2', '3']) await client.publish('x', 'a.b', body);
    expect(await client.drain('q')).toEqual(['2', '3']);
    const exported = await api.get(`/definitions/${vhost}`);
    expect(exported).toMatchObject({ rabbit_version: A_STRING, ...TOPOLOGY });
    expect(exported.queues).toHaveLength(1);
    expect(exported).not.toHaveProperty('users');
  });

  test('an export goes into another vhost', async ({ api, vhost, neighbour }) => {
    await api.post(`/definitions/${vhost}`, TOPOLOGY);
    await api.post(`/definitions/${neighbour.vhost}`, await api.get(`/definitions/${vhost}`));
    expect(await api.get(`/definitions/${neighbour.vhost}`)).toMatchObject(TOPOLOGY);
    expect(await api.names(`/policies/${neighbour.vhost}`)).toEqual(['p']);
  });

  test('a second import keeps messages, and what the file does not name', async ({
    api,
    tenant,
    vhost,
    client,
  }) => {
    await api.post(`/definitions/${vhost}`, TOPOLOGY);
    await tenant.declare('other');
    await client.send('q', 'kept');
    expect(await api.answer('POST', `/definitions/${vhost}`, TOPOLOGY)).toEqual(NO_CONTENT);
    expect(await api.names(`/queues/${vhost}`)).toEqual(['other', 'q']);
    expect(await client.drain('q')).toEqual(['kept']);
  });

  test('an export leaves out exclusive queues and what is predeclared', async ({ api, vhost, client }) => {
    await client.channel.bindQueue(await client.queue({}, { exclusive: true }), 'amq.direct', 'k');
    const bindings = differs({ leveret: [], rabbitmq3: [], rabbitmq4: [{ source: 'amq.direct' }] });
    expect(await api.get(`/definitions/${vhost}`)).toMatchObject({ queues: [], exchanges: [], bindings });
  });

  test('a missing vhost is refused', async ({ api, vhost }) => {
    expect.soft(await api.answer('GET', `/definitions/${vhost}-missing`)).toEqual(badRequest());
    expect(await api.answer('POST', `/definitions/${vhost}-missing`, TOPOLOGY)).toMatchObject({
      status: 404,
    });
  });
});

describe('of the whole broker', () => {
  test('an import makes vhosts, users and all they hold, and is exported again', async ({
    api,
    tenant,
    vhost,
  }) => {
    await api.delete(`/vhosts/${vhost}`);
    const user = tenant.newLogin();
    const definitions = {
      vhosts: [{ name: vhost }],
      users: [{ name: user.name, ...hashedPassword(user.password, 'sha512'), tags: ['management'] }],
      permissions: [{ user: user.name, vhost, ...FULL_RIGHTS }],
      topic_permissions: [{ user: user.name, vhost, exchange: 'x', write: '^a', read: '.*' }],
      parameters: [{ vhost, component: 'vhost-limits', name: 'limits', value: { 'max-queues': 9 } }],
      ...inVhost(vhost),
    };
    expect(await api.answer('POST', '/definitions', definitions)).toEqual(NO_CONTENT);

    const client = await tenant.connect(user);
    await client.publish('x', 'a.b', 'routed');
    expect(await client.drain('q')).toEqual(['routed']);
    expect(await api.get(`/vhost-limits/${vhost}`)).toEqual([{ vhost, value: { 'max-queues': 9 } }]);

    const exported = await exportAll(api);
    expect(exported).toMatchObject({ rabbit_version: A_STRING, rabbitmq_version: A_STRING });
    for (const [kind, [entry]] of Object.entries(definitions)) {
      // RabbitMQ 4 adds x-queue-type to a queue's arguments.
      const args = entry.arguments && { arguments: expect.objectContaining(entry.arguments) };
      expect(exported[kind], kind).toContainEqual(expect.objectContaining({ ...entry, ...args }));
    }
  });

  test('a user who was given a password can log in from the exported hash', async ({ api, tenant }) => {
    const user = await tenant.user({ tags: 'management' });
    const entry = (await exportAll(api)).users.find(({ name }) => name === user.name);
    expect(entry.hashing_algorithm).toBe(
      differs({ leveret: 'leveret_password_hashing_scrypt', rabbitmq: 'rabbit_password_hashing_sha256' }),
    );
    await api.delete(`/users/${user.name}`);
    await api.post('/definitions', { users: [entry] });
    expect(await api.as(user).status('GET', '/whoami')).toBe(200);
  });

  test('text that is not JSON is 400', async ({ api }) => {
    expect(await api.status('POST', '/definitions', '{"queues": [')).toBe(400);
  });

  test('a bad entry is 400, and on Leveret nothing changes', async ({ api, tenant, vhost }) => {
    const { name, password } = tenant.newLogin();
    const definitions = {
      users: [{ name, ...hashedPassword(password), tags: [] }],
      exchanges: [{ vhost, ...TOPOLOGY.exchanges[0], type: 'nonsense' }],
    };
    expect(await api.answer('POST', '/definitions', definitions)).toEqual(
      badRequest(differs({ leveret: 'nonsense', rabbitmq: undefined })),
    );
    expect(await api.status('GET', `/users/${name}`)).toBe(differs({ leveret: 404, rabbitmq: 200 }));
  });

  test('a queue that exists with other settings is kept, and Leveret says so', async ({
    api,
    tenant,
    vhost,
  }) => {
    await tenant.declare('q');
    expect(await api.answer('POST', '/definitions', { queues: inVhost(vhost).queues })).toEqual(
      differs<object>({
        leveret: { status: 200, body: { not_applied: [{ entry: A_STRING, name: 'q', reason: A_STRING }] } },
        rabbitmq: NO_CONTENT,
      }),
    );
    expect(await api.get(`/queues/${vhost}/q`)).toMatchObject({ durable: false });
  });
});
