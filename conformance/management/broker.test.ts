import { describe, expect } from 'vitest';
import { A_NUMBER, A_STRING, NOT_FOUND } from '../support/answers.ts';
import { broker, differs } from '../support/broker.ts';
import { test } from '../support/managed-test.ts';
import { eventually } from '../support/wait.ts';

const OK = { status: 200, body: { status: 'ok' } };

describe('overview', () => {
  test('names the product, its RabbitMQ version and the listeners', async ({ api }) => {
    const overview = await api.get('/overview');
    expect(overview).toMatchObject({
      product_name: broker.product,
      product_version: A_STRING,
      rabbitmq_version: expect.stringMatching(
        differs({ leveret: /^4\.\d+\.\d+$/, rabbitmq: /^\d+\.\d+\.\d+/ }),
      ),
      management_version: A_STRING,
      cluster_name: A_STRING,
      node: A_STRING,
      rates_mode: 'basic',
    });
    expect(overview.exchange_types.map(({ name }) => name)).toEqual(
      expect.arrayContaining(['direct', 'fanout', 'headers', 'topic']),
    );
    expect(overview.listeners).toContainEqual(
      expect.objectContaining({
        node: overview.node,
        protocol: 'amqp',
        ip_address: A_STRING,
        port: A_NUMBER,
      }),
    );
  });

  test("totals are those of the user's vhosts", async ({ api, tenant, client, neighbour }) => {
    const own = api.as(await tenant.user({ tags: 'management' }));
    await (await neighbour.connect()).queueWith(['not counted']);
    await client.take(await client.queueWith(['1', '2', '3']));
    await eventually(() => own.get('/overview')).toMatchObject({
      object_totals: { queues: 1, exchanges: A_NUMBER },
      queue_totals: { messages: 3, messages_ready: 2, messages_unacknowledged: 1 },
      message_stats: { publish: 3, publish_details: { rate: A_NUMBER }, deliver_get: 1 },
    });
  });

  test('counts every kind of object for an administrator', async ({ api, client }) => {
    await client.consume(await client.queue());
    const some = expect.toSatisfy((count) => count >= 1);
    await eventually(async () => (await api.get('/overview')).object_totals).toMatchObject({
      connections: some,
      channels: some,
      exchanges: some,
      queues: some,
      consumers: some,
    });
  });
});

test('nodes are listed and shown by name', async ({ api }) => {
  const { node: name } = await api.get('/overview');
  const node = {
    name,
    type: 'disc',
    running: true,
    uptime: A_NUMBER,
    mem_used: A_NUMBER,
    mem_limit: A_NUMBER,
    mem_alarm: false,
    disk_free: A_NUMBER,
    disk_free_limit: A_NUMBER,
    disk_free_alarm: false,
    partitions: [],
  };
  await eventually(async () => (await api.get('/nodes')).find((each) => each.name === name)).toMatchObject(
    node,
  );
  expect(await api.get(`/nodes/${encodeURIComponent(name)}`)).toMatchObject(node);
});

test('the cluster name is that of the overview', async ({ api }) => {
  expect(await api.get('/cluster-name')).toEqual({ name: (await api.get('/overview')).cluster_name });
});

test('whoami gives the name and tags', async ({ api, tenant }) => {
  const user = await tenant.user({ tags: 'management,custom' });
  expect(await api.as(user).get('/whoami')).toMatchObject({
    name: user.name,
    tags: ['management', 'custom'],
  });
});

describe('health', () => {
  test('the aliveness test passes for a vhost that exists', async ({ api, vhost }) => {
    expect(await api.answer('GET', `/aliveness-test/${vhost}`)).toEqual(OK);
    expect(await api.answer('GET', `/aliveness-test/${vhost}-missing`)).toEqual(NOT_FOUND);
  });

  test.for([
    'alarms',
    'local-alarms',
    'virtual-hosts',
    'node-is-quorum-critical',
    'certificate-expiration/1/days',
  ])('the check %s passes', async (check, { api }) => {
    // RabbitMQ counts a vhost that another test is making or deleting as down.
    await eventually(() => api.answer('GET', `/health/checks/${check}`)).toMatchObject(OK);
  });

  test('the listener checks fail with 503 for what is not listening', async ({ api }) => {
    const { port } = (await api.get('/overview')).listeners.find(({ protocol }) => protocol === 'amqp');
    const check = (path) => api.answer('GET', `/health/checks/${path}`);
    const failed = { status: 503, body: { status: 'failed', reason: A_STRING } };
    expect(await check(`port-listener/${port}`)).toMatchObject(OK);
    expect(await check('protocol-listener/amqp')).toMatchObject(OK);
    expect(await check('port-listener/1')).toMatchObject(failed);
    expect(await check('protocol-listener/gopher')).toMatchObject(failed);
  });
});
