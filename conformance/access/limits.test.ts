import { describe, expect } from 'vitest';
import { badRequest, NO_CONTENT } from '../support/answers.ts';
import { differs } from '../support/broker.ts';
import { channelError, connectionError, QUIET } from '../support/errors.ts';
import { test } from '../support/managed-test.ts';
import { RawChannel } from '../support/raw-channel.ts';
import { eventually } from '../support/wait.ts';

describe('vhost limits', () => {
  test('are set, listed and deleted', async ({ api, vhost }) => {
    const path = `/vhost-limits/${vhost}`;
    expect(await api.get(path)).toEqual([]);
    expect(await api.answer('PUT', `${path}/max-queues`, { value: 3 })).toEqual(NO_CONTENT);
    await api.put(`${path}/max-connections`, { value: 5 });
    const limits = { vhost, value: { 'max-queues': 3, 'max-connections': 5 } };
    expect(await api.get(path)).toEqual([limits]);
    expect(await api.get('/vhost-limits')).toContainEqual(limits);
    expect(await api.answer('DELETE', `${path}/max-queues`)).toEqual(NO_CONTENT);
    expect(await api.get(path)).toEqual([{ vhost, value: { 'max-connections': 5 } }]);
  });

  test('need a known name, a number and a vhost', async ({ api, vhost }) => {
    const put = (path, value) => api.answer('PUT', `/vhost-limits/${path}`, { value });
    expect(await put(`${vhost}/max-nonsense`, 1)).toEqual(badRequest());
    expect(await put(`${vhost}/max-queues`, 'many')).toEqual(badRequest());
    expect(await put(`${vhost}-missing/max-queues`, 1)).toMatchObject({ status: 404 });
  });

  test('max-queues refuses one queue too many with 406', async ({ api, tenant, vhost }) => {
    await api.put(`/vhost-limits/${vhost}/max-queues`, { value: 2 });
    await tenant.declare('a', 'b');
    const raw = await tenant.openRaw();
    expect(await raw.refusal('queue.declare', { queue: 'c' })).toEqual(
      channelError(406, `cannot declare queue 'c': queue limit in vhost '${vhost}' (2) is reached`),
    );
    expect(await api.answer('PUT', `/queues/${vhost}/c`, {})).toEqual(badRequest('queue limit'));
    await raw.call('queue.declare', { queue: 'a' });
    await raw.call('queue.delete', { queue: 'a' });
    await raw.call('queue.declare', { queue: 'c' });
  });

  test('max-connections refuses one too many, until one closes', async ({ api, tenant, vhost }) => {
    await api.put(`/vhost-limits/${vhost}/max-connections`, { value: 1 });
    const user = await tenant.user();
    const first = await tenant.connect();
    await tenant.waitForConnections(1);
    const refusal = `access to vhost '${vhost}' refused for user '${user.name}'`;
    expect(await tenant.refusedOpen(user)).toEqual(
      connectionError(530, `${refusal}: connection limit (1) is reached`, 'connection.open'),
    );
    await first.close();
    await eventually(async () => (await tenant.openRaw(user)).roundTrip()).toMatchObject(QUIET);
  });

  test('0 allows nothing and -1 anything', async ({ api, tenant, vhost, neighbour }) => {
    await api.put(`/vhost-limits/${vhost}/max-connections`, { value: 0 });
    expect(await tenant.refusedOpen()).toEqual(connectionError(530));
    expect(await (await neighbour.openRaw()).roundTrip()).toMatchObject(QUIET);
    await api.put(`/vhost-limits/${vhost}/max-connections`, { value: -1 });
    expect(await (await tenant.openRaw()).roundTrip()).toMatchObject(QUIET);
  });
});

describe('user limits', () => {
  test('are set, listed and deleted', async ({ api, tenant }) => {
    const { name: user } = await tenant.user();
    const path = `/user-limits/${user}`;
    expect(await api.get(path)).toEqual([]);
    expect(await api.answer('PUT', `${path}/max-channels`, { value: 3 })).toEqual(NO_CONTENT);
    await api.put(`${path}/max-connections`, { value: 5 });
    const limits = { user, value: { 'max-channels': 3, 'max-connections': 5 } };
    expect(await api.get(path)).toEqual([limits]);
    expect(await api.get('/user-limits')).toContainEqual(limits);
    expect((await api.get(`/users/${user}`)).limits).toEqual(limits.value);
    expect(await api.answer('DELETE', `${path}/max-channels`)).toEqual(NO_CONTENT);
    expect(await api.get(path)).toEqual([{ user, value: { 'max-connections': 5 } }]);
    expect(await api.answer('PUT', `${path}/max-nonsense`, { value: 1 })).toEqual(badRequest());
  });

  test('max-connections counts over all vhosts', async ({ api, tenant, neighbour }) => {
    const user = await tenant.user();
    await neighbour.grant(user, {});
    await api.put(`/user-limits/${user.name}/max-connections`, { value: 1 });
    await tenant.connect(user);
    await tenant.waitForConnections(1);
    expect(await neighbour.refusedOpen(user)).toEqual(
      connectionError(
        530,
        `connection refused for user '${user.name}': user connection limit (1) is reached`,
      ),
    );
    expect(await (await neighbour.openRaw()).roundTrip()).toMatchObject(QUIET);
  });

  test('max-channels counts over all connections, and closes the one that asks', async ({
    api,
    tenant,
    vhost,
  }) => {
    const user = await tenant.user();
    await api.put(`/user-limits/${user.name}/max-channels`, { value: 2 });
    const [first, second] = [await tenant.openRaw(user), await tenant.openRaw(user)];
    await eventually(() => api.get(`/vhosts/${vhost}/channels`)).toHaveLength(2);
    expect(await new RawChannel(second.connection, 2).refusal('channel.open')).toEqual(
      connectionError(
        530,
        `number of channels opened for user '${user.name}' has reached the maximum allowed user limit of ${differs({ leveret: '(2)', rabbitmq3: '(2)', rabbitmq4: '2' })}`,
      ),
    );
    expect(await first.roundTrip()).toMatchObject(QUIET);
  });
});
