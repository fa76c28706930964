import { describe, expect } from 'vitest';
import { NOT_FOUND, UNAUTHORIZED } from '../support/answers.ts';
import { FULL_RIGHTS } from '../support/api.ts';
import { differs } from '../support/broker.ts';
import { test } from '../support/managed-test.ts';
import { eventually } from '../support/wait.ts';

const POLICY = { pattern: '^q$', definition: { 'max-length': 1 } };
const GET = { count: 1, ackmode: 'ack_requeue_true', encoding: 'auto' };
const PUBLISH = { routing_key: 'q', payload: '', payload_encoding: 'string', properties: {} };

describe('401 answers', () => {
  test('no login, with a challenge', async ({ api }) => {
    const response = await fetch(`${api.url}/api/overview`);
    expect(response.status).toBe(401);
    expect(response.headers.get('www-authenticate')).toMatch(/^Basic realm=/);
  });

  test('a wrong password and an unknown user, alike', async ({ api, tenant }) => {
    const user = await tenant.user({ tags: 'administrator' });
    const reason = differs({
      leveret: 'Login failed',
      rabbitmq3: 'Login failed',
      rabbitmq4: 'Not_Authorized',
    });
    const failed = { status: 401, body: { error: 'not_authorized', reason } };
    expect(await api.as({ ...user, password: 'wrong' }).answer('GET', '/whoami')).toEqual(failed);
    expect(await api.as(tenant.newLogin()).answer('GET', '/whoami')).toEqual(failed);
  });

  test.for(['', 'impersonator', 'custom'])('a user with tags "%s"', async (tags, { api, tenant }) => {
    expect(await api.as(await tenant.user({ tags })).answer('GET', '/whoami')).toEqual(UNAUTHORIZED);
  });

  test('a user who has lost the tag, or been deleted', async ({ api, tenant }) => {
    const [demoted, deleted] = [
      await tenant.user({ tags: 'management' }),
      await tenant.user({ tags: 'management' }),
    ];
    for (const user of [demoted, deleted]) await api.as(user).get('/whoami');
    await api.put(`/users/${demoted.name}`, { password: demoted.password, tags: '' });
    await api.delete(`/users/${deleted.name}`);
    for (const user of [demoted, deleted]) expect(await api.as(user).status('GET', '/whoami')).toBe(401);
  });

  test('a missing right on a queue or exchange', async ({ api, tenant, vhost }) => {
    await tenant.declare('q');
    const own = api.as(await tenant.user({ tags: 'management', rights: {} }));
    expect({
      show: await own.status('GET', `/queues/${vhost}/q`),
      declare: await own.status('PUT', `/queues/${vhost}/new`, {}),
      declareExchange: await own.status('PUT', `/exchanges/${vhost}/new`, { type: 'direct' }),
      delete: await own.status('DELETE', `/queues/${vhost}/q`),
      purge: await own.status('DELETE', `/queues/${vhost}/q/contents`),
      get: await own.status('POST', `/queues/${vhost}/q/get`, GET),
      bind: await own.status('POST', `/bindings/${vhost}/e/amq.direct/q/q`, {}),
    }).toEqual({
      show: 200,
      declare: 401,
      declareExchange: 401,
      delete: 401,
      purge: 401,
      get: 401,
      bind: 401,
    });
  });
});

test('a publish without write is a 400 that quotes the refusal', async ({ api, tenant, vhost }) => {
  const own = api.as(await tenant.user({ tags: 'management', rights: {} }));
  expect(await own.answer('POST', `/exchanges/${vhost}/amq.direct/publish`, PUBLISH)).toMatchObject({
    status: 400,
    body: { reason: expect.stringContaining("access to exchange 'amq.direct'") },
  });
});

test.for([
  { tags: 'management', may: ['queues'] },
  { tags: 'policymaker', may: ['queues', 'policies'] },
  { tags: 'monitoring', may: ['queues', 'nodes'] },
  {
    tags: 'administrator',
    may: [
      'queues',
      'policies',
      'nodes',
      'users',
      'permissions',
      'vhosts',
      'limits',
      'operator',
      'definitions',
    ],
  },
])('what $tags may do in its own vhost', async ({ tags, may }, { api, tenant, vhost }) => {
  const user = await tenant.user({ tags });
  const requests = {
    queues: ['PUT', `/queues/${vhost}/q`, {}],
    policies: ['PUT', `/policies/${vhost}/p`, POLICY],
    nodes: ['GET', '/nodes'],
    users: ['GET', `/users/${user.name}`],
    permissions: ['PUT', `/permissions/${vhost}/${user.name}`, FULL_RIGHTS],
    vhosts: ['PUT', `/vhosts/${vhost}`, {}],
    limits: ['PUT', `/vhost-limits/${vhost}/max-queues`, { value: 9 }],
    operator: ['PUT', `/operator-policies/${vhost}/p`, POLICY],
    definitions: ['GET', `/definitions/${vhost}`],
  };
  for (const [what, [method, path, body]] of Object.entries(requests)) {
    const status = await api.as(user).status(method, path, body);
    expect.soft(status < 300 ? 'allowed' : status, what).toBe(may.includes(what) ? 'allowed' : 401);
  }
});

describe("another tenant's vhost", () => {
  const HIDDEN = { status: 404, body: { error: 'not_found', reason: expect.any(String) } };
  const CLOSED = differs({ leveret: UNAUTHORIZED, rabbitmq3: UNAUTHORIZED, rabbitmq4: HIDDEN });

  test.for(['management', 'policymaker'])('is closed to %s', async (tags, { api, tenant, neighbour }) => {
    const own = api.as(await tenant.user({ tags }));
    await neighbour.declare('q');
    for (const kind of ['queues', 'exchanges', 'bindings', 'policies', 'vhost-limits']) {
      expect.soft(await own.answer('GET', `/${kind}/${neighbour.vhost}`), kind).toEqual(CLOSED);
    }
    expect(await own.answer('GET', `/queues/${neighbour.vhost}/q`)).toEqual(CLOSED);
    expect(await own.answer('DELETE', `/queues/${neighbour.vhost}/q`)).toEqual(CLOSED);
    const policy = await own.answer('PUT', `/policies/${neighbour.vhost}/p`, POLICY);
    expect(policy).toEqual(tags === 'policymaker' ? CLOSED : UNAUTHORIZED);
  });

  test('is in no list', async ({ api, tenant, vhost, neighbour }) => {
    const user = await tenant.user({ tags: 'policymaker' });
    for (const each of [tenant, neighbour]) {
      const client = await each.connect(each === tenant ? user : api.login);
      await client.consume(await client.queue());
      await each.policy('p', POLICY.pattern, POLICY.definition);
      await eventually(() => api.get(`/consumers/${each.vhost}`)).toHaveLength(1);
    }
    expect(await api.as(user).names('/vhosts')).toEqual([vhost]);
    for (const kind of [
      'queues',
      'exchanges',
      'bindings',
      'policies',
      'connections',
      'channels',
      'consumers',
    ]) {
      const vhosts = async () =>
        (await api.as(user).get(`/${kind}`)).map((item) => (item.queue ?? item).vhost);
      await eventually(async () => ({ [kind]: new Set(await vhosts()) })).toEqual({
        [kind]: new Set([vhost]),
      });
    }
  });

  test('is listed for monitoring, which cannot change it', async ({ api, tenant, neighbour }) => {
    const own = api.as(await tenant.user({ tags: 'monitoring' }));
    await neighbour.declare('q');
    const queue = `/queues/${neighbour.vhost}/q`;
    await eventually(() => own.names('/vhosts')).toContain(neighbour.vhost);
    expect(await own.status('GET', queue)).toBe(differs({ leveret: 200, rabbitmq: CLOSED.status }));
    expect(await own.status('DELETE', queue)).toBe(CLOSED.status);
    expect(await own.status('POST', `${queue}/get`, GET)).toBe(CLOSED.status);
    expect(await own.status('PUT', `/queues/${neighbour.vhost}/new`, {})).toBe(CLOSED.status);
  });

  test('cannot be told from a missing one, on Leveret', async ({ api, tenant, vhost }) => {
    const own = api.as(await tenant.user({ tags: 'management' }));
    expect(await own.answer('GET', `/queues/${vhost}-missing`)).toEqual(
      differs<object>({ leveret: UNAUTHORIZED, rabbitmq: NOT_FOUND }),
    );
    expect(await api.answer('GET', `/queues/${vhost}-missing`)).toEqual(NOT_FOUND);
  });
});

test("only an administrator closes another user's connection", async ({ api, tenant }) => {
  await tenant.openRaw();
  const [{ name }] = await tenant.waitForConnections(1);
  const path = `/connections/${encodeURIComponent(name)}`;
  const management = api.as(await tenant.user({ tags: 'management' }));
  const monitoring = api.as(await tenant.user({ tags: 'monitoring' }));
  expect(await management.get('/connections')).toEqual([]);
  expect(await management.status('GET', path)).toBe(401);
  expect(await management.status('DELETE', path)).toBe(401);
  expect(await monitoring.status('GET', path)).toBe(200);
  expect(await monitoring.status('DELETE', path)).toBe(401);
  expect(await api.status('DELETE', path)).toBe(204);
});
