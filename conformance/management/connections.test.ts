import { describe, expect } from 'vitest';
import { A_NUMBER, A_STRING, NO_CONTENT, NOT_FOUND } from '../support/answers.ts';
import { connectionError } from '../support/errors.ts';
import { test } from '../support/managed-test.ts';
import { eventually } from '../support/wait.ts';

describe('connections', () => {
  test('are named by their two ends, and show what the client said', async ({ api, tenant, vhost }) => {
    const user = await tenant.user();
    const properties = { connection_name: 'billing worker', product: 'probe' };
    await tenant.openRaw(user, { properties, tune: { heartbeat: 30, frameMax: 8192, channelMax: 9 } });
    const [{ name }] = await tenant.waitForConnections(1);
    const path = `/connections/${encodeURIComponent(name)}`;
    await eventually(() => api.get(path)).toMatchObject({
      vhost,
      user: user.name,
      user_provided_name: 'billing worker',
      client_properties: properties,
      state: 'running',
      protocol: 'AMQP 0-9-1',
      auth_mechanism: 'PLAIN',
      ssl: false,
      timeout: 30,
      frame_max: 8192,
      channel_max: 9,
      channels: 1,
      node: A_STRING,
      connected_at: A_NUMBER,
      recv_oct: A_NUMBER,
      send_oct: A_NUMBER,
    });
    const { peer_host, peer_port, host, port } = await api.get(path);
    expect(name.replace(/[[\]]/g, '')).toBe(`${peer_host}:${peer_port} -> ${host}:${port}`);
    await eventually(() => api.names('/connections')).toContain(name);
  });

  test.for([
    { headers: {}, reason: 'Closed via management plugin' },
    { headers: { 'x-reason': 'Maintenance' }, reason: 'Maintenance' },
  ])('DELETE closes one with 320 "$reason"', async ({ headers, reason }, { api, tenant }) => {
    const raw = await tenant.openRaw();
    const [{ name }] = await tenant.waitForConnections(1);
    const path = `/connections/${encodeURIComponent(name)}`;
    expect(await api.request('DELETE', path, undefined, headers)).toMatchObject(NO_CONTENT);
    expect(await raw.error()).toEqual(connectionError(320, reason, 'none'));
    await eventually(() => api.answer('GET', path)).toEqual(NOT_FOUND);
  });

  test('a missing one is 404', async ({ api }) => {
    expect(await api.answer('GET', '/connections/missing')).toEqual(NOT_FOUND);
    expect(await api.answer('DELETE', '/connections/missing')).toEqual(NOT_FOUND);
  });
});

test('a channel shows its modes and what it holds, until it closes', async ({
  api,
  vhost,
  tenant,
  client,
}) => {
  const queue = await client.queueWith(['1', '2', '3']);
  await client.channel.prefetch(2);
  const { tag } = await client.consume(queue);
  const [connection] = await tenant.waitForConnections(1);
  const channel = {
    name: `${connection.name} (1)`,
    number: 1,
    vhost,
    user: api.login.name,
    state: 'running',
    confirm: true,
    transactional: false,
    prefetch_count: 2,
    consumer_count: 1,
    messages_unacknowledged: 2,
    messages_unconfirmed: 0,
    connection_details: { name: connection.name, peer_host: A_STRING, peer_port: A_NUMBER },
  };
  const path = `/channels/${encodeURIComponent(channel.name)}`;
  await eventually(() => api.get(`/vhosts/${vhost}/channels`)).toMatchObject([channel]);
  await eventually(() =>
    api.get(`/connections/${encodeURIComponent(connection.name)}/channels`),
  ).toMatchObject([channel]);
  await eventually(() => api.get(path)).toMatchObject({
    ...channel,
    consumer_details: [{ consumer_tag: tag }],
  });
  await eventually(() => api.names('/channels')).toContain(channel.name);
  await client.channel.close();
  await eventually(() => api.answer('GET', path)).toEqual(NOT_FOUND);
});

test('a consumer is listed until it is cancelled', async ({ api, vhost, tenant, client }) => {
  const queue = await client.queue();
  await client.channel.prefetch(7);
  await client.consume(queue, { consumerTag: 'mine', exclusive: true, priority: 3 });
  const [connection] = await tenant.waitForConnections(1);
  await eventually(() => api.get(`/consumers/${vhost}`)).toMatchObject([
    {
      consumer_tag: 'mine',
      queue: { name: queue, vhost },
      ack_required: true,
      exclusive: true,
      active: true,
      prefetch_count: 7,
      arguments: { 'x-priority': 3 },
      channel_details: {
        name: `${connection.name} (1)`,
        number: 1,
        connection_name: connection.name,
        user: api.login.name,
      },
    },
  ]);
  await client.channel.cancel('mine');
  await eventually(() => api.get(`/consumers/${vhost}`)).toEqual([]);
});

test('a single active consumer is told from those that wait', async ({ api, vhost, client }) => {
  const queue = await client.queue({ 'x-single-active-consumer': true });
  for (const consumerTag of ['first', 'second']) await client.consume(queue, { consumerTag });
  await eventually(() => api.get(`/consumers/${vhost}?sort=consumer_tag`)).toMatchObject([
    { consumer_tag: 'first', active: true, activity_status: 'single_active' },
    { consumer_tag: 'second', active: false, activity_status: 'waiting' },
  ]);
});
