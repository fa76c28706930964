import { expect } from 'vitest';
import { FULL_RIGHTS, NO_RIGHTS } from '../support/api.ts';
import { differs } from '../support/broker.ts';
import { channelError, connectionError, QUIET } from '../support/errors.ts';
import { test } from '../support/managed-test.ts';

test('a right that is granted reaches an open channel', async ({ tenant }) => {
  const { user, raw } = await tenant.openWith(NO_RIGHTS);
  await tenant.grant(user, { configure: '^q$' });
  expect(await raw.call('queue.declare', { queue: 'q' })).toMatchObject({ queue: 'q' });
});

test('a right that is taken away is gone from an open channel', async ({ tenant }) => {
  await tenant.declare('q');
  const { user, raw } = await tenant.openWith(FULL_RIGHTS);
  await tenant.grant(user, { configure: '.*', write: '.*' });
  expect(await raw.refusal('basic.get', { queue: 'q' })).toEqual(tenant.refused(user, 'read', 'queue', 'q'));
});

test('a channel that has been publishing loses write at once', async ({ tenant, skip }) => {
  skip(differs({ leveret: false, rabbitmq: true }), 'RabbitMQ keeps a decision until the channel idles');
  const { user, raw } = await tenant.openWith(FULL_RIGHTS);
  raw.publish({ exchange: 'amq.direct' });
  expect(await raw.roundTrip()).toMatchObject(QUIET);
  await tenant.grant(user, NO_RIGHTS);
  raw.publish({ exchange: 'amq.direct' });
  expect(await raw.error()).toEqual(tenant.refused(user, 'write', 'exchange', 'amq.direct'));
});

test('a running consumer that loses read', async ({ tenant, client }) => {
  await tenant.declare('q');
  const { user, raw } = await tenant.openWith(FULL_RIGHTS);
  await raw.call('basic.consume', { queue: 'q', noAck: true });
  await tenant.grant(user, { configure: '.*', write: '.*' });
  await client.send('q', 'late');
  expect(await raw.next()).toMatchObject(
    differs<object>({
      leveret: { method: 'channel.close', code: 403 },
      rabbitmq: { method: 'basic.deliver', body: 'late' },
    }),
  );
  expect(await client.drain('q')).toEqual(differs({ leveret: ['late'], rabbitmq: [] }));
});

test('a running consumer that keeps read goes on', async ({ tenant, client }) => {
  await tenant.declare('q');
  const { user, raw } = await tenant.openWith(FULL_RIGHTS);
  await raw.call('basic.consume', { queue: 'q', noAck: true });
  await tenant.grant(user, { read: '^q$' });
  await client.send('q', 'late');
  expect(await raw.next()).toMatchObject({ method: 'basic.deliver', body: 'late' });
});

test('deleted permissions refuse an open channel and a new connection', async ({ api, tenant, vhost }) => {
  const { user, raw } = await tenant.openWith(FULL_RIGHTS);
  await api.delete(`/permissions/${vhost}/${user.name}`);
  expect(await raw.refusal('queue.declare', { queue: 'q' })).toEqual(channelError(403));
  expect(await tenant.refusedOpen(user)).toEqual(connectionError(530, 'access to vhost…'));
});

test('a new password leaves open connections alone', async ({ api, tenant }) => {
  const { user, raw } = await tenant.openWith(FULL_RIGHTS);
  await api.put(`/users/${user.name}`, { password: 'changed', tags: '' });
  expect(await raw.call('queue.declare', { queue: 'q' })).toMatchObject({ queue: 'q' });
  await expect(tenant.connect(user)).rejects.toThrow('403');
  expect(await (await tenant.openRaw({ ...user, password: 'changed' })).roundTrip()).toMatchObject(QUIET);
});

test("deleting a user closes that user's connections with 320", async ({ api, tenant }) => {
  const { user, raw } = await tenant.openWith(FULL_RIGHTS);
  const { raw: bystander } = await tenant.openWith(FULL_RIGHTS);
  await tenant.waitForConnections(2);
  await api.delete(`/users/${user.name}`);
  expect(await raw.error()).toEqual(connectionError(320, `user '${user.name}' is deleted`, 'none'));
  expect(await bystander.roundTrip()).toMatchObject(QUIET);
});

test('deleting a vhost closes its connections with 320', async ({ api, tenant, vhost, neighbour }) => {
  const [raw, bystander] = [await tenant.openRaw(), await neighbour.openRaw()];
  await tenant.waitForConnections(1);
  await api.delete(`/vhosts/${vhost}`);
  // RabbitMQ stops the vhost first, and either event may be the one that closes the connection.
  const reason = differs({ leveret: 'deleted', rabbitmq: '(deleted|down)' });
  expect(await raw.error()).toEqual({
    ...connectionError(320, undefined, 'none'),
    text: expect.stringMatching(`^CONNECTION_FORCED - vhost '${vhost}' is ${reason}$`),
  });
  expect(await bystander.roundTrip()).toMatchObject(QUIET);
});
