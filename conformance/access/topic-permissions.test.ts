import { expect } from 'vitest';
import { differs } from '../support/broker.ts';
import { channelError, QUIET } from '../support/errors.ts';
import { test } from '../support/managed-test.ts';
import type { Tenant } from '../support/tenant.ts';

/** A user with full rights but for one topic permission. */
async function restricted(tenant: Tenant, permission: object) {
  const user = await tenant.user();
  const path = `/topic-permissions/${tenant.vhost}/${user.name}`;
  await tenant.api.put(path, { exchange: 'amq.topic', write: '', read: '', ...permission });
  await tenant.declare('q');
  const raw = await tenant.openRaw(user);
  return {
    user,
    raw,
    path,
    refused(right: string, key: string) {
      const prefix = differs({ leveret: `${right} `, rabbitmq3: '', rabbitmq4: `${right} ` });
      const topic = `topic '${key}' in exchange 'amq.topic' in vhost '${tenant.vhost}'`;
      return channelError(403, `${prefix}access to ${topic} refused for user '${user.name}'`);
    },
  };
}

test('write limits the routing keys of publishes', async ({ tenant, client }) => {
  const { raw, refused } = await restricted(tenant, { write: '^eu\\.' });
  await client.channel.bindQueue('q', 'amq.topic', '#');
  raw.publish({ exchange: 'amq.topic', routingKey: 'eu.orders' }, 'allowed');
  raw.publish({ exchange: 'amq.topic', routingKey: 'us.orders' }, 'refused');
  expect(await raw.error()).toEqual(refused('write', 'us.orders'));
  await client.waitForCount('q', 1);
  expect(await client.drain('q')).toEqual(['allowed']);
});

test.for([
  ['queue.bind', { queue: 'q', exchange: 'amq.topic' }],
  ['queue.unbind', { queue: 'q', exchange: 'amq.topic' }],
  ['exchange.bind', { destination: 'amq.fanout', source: 'amq.topic' }],
] as const)('read limits the keys of %s', async ([method, fields], { tenant }) => {
  const { raw, refused } = await restricted(tenant, { read: '^eu\\.' });
  await raw.call(method, { ...fields, routingKey: 'eu.#' });
  expect(await raw.refusal(method, { ...fields, routingKey: '#' })).toEqual(refused('read', '#'));
});

test.for(['username', 'vhost'])('{%s} stands for its value', async (variable, { tenant, vhost }) => {
  const pattern = `^{${variable}}\\.`;
  const { user, raw, refused } = await restricted(tenant, { write: pattern, read: pattern });
  const routingKey = `${variable === 'vhost' ? vhost : user.name}.news`;
  await raw.call('queue.bind', { queue: 'q', exchange: 'amq.topic', routingKey });
  await raw.call('basic.consume', { queue: 'q', noAck: true });
  raw.publish({ exchange: 'amq.topic', routingKey });
  expect(await raw.expect('basic.deliver')).toMatchObject({ routingKey });
  raw.publish({ exchange: 'amq.topic', routingKey: 'bob.news' });
  expect(await raw.error()).toEqual(refused('write', 'bob.news'));
});

test('an empty pattern allows no key', async ({ tenant }) => {
  const { raw, refused } = await restricted(tenant, { read: '.*' });
  raw.publish({ exchange: 'amq.topic', routingKey: 'any' });
  expect(await raw.error()).toEqual(refused('write', 'any'));
});

test('other topic exchanges stay open', async ({ tenant }) => {
  const { raw } = await restricted(tenant, {});
  await raw.call('exchange.declare', { exchange: 'open', type: 'topic' });
  raw.publish({ exchange: 'open', routingKey: 'any' });
  expect(await raw.roundTrip()).toMatchObject(QUIET);
});

test('one on an exchange of another type has no effect', async ({ tenant }) => {
  const { raw } = await restricted(tenant, { exchange: 'amq.direct' });
  raw.publish({ exchange: 'amq.direct', routingKey: 'any' });
  expect(await raw.roundTrip()).toMatchObject(QUIET);
});

test('it adds to the right on the exchange, and does not replace it', async ({ tenant }) => {
  const { user, raw } = await restricted(tenant, { write: '.*' });
  await tenant.grant(user, {});
  raw.publish({ exchange: 'amq.topic', routingKey: 'any' });
  expect(await raw.error()).toEqual(tenant.refused(user, 'write', 'exchange', 'amq.topic'));
});

test('a change reaches an open connection, and deleting it lifts the limit', async ({ api, tenant }) => {
  const { raw, path, refused } = await restricted(tenant, { write: '.*' });
  await api.put(path, { exchange: 'amq.topic', write: '^eu\\.', read: '' });
  raw.publish({ exchange: 'amq.topic', routingKey: 'us.orders' });
  expect(await raw.error()).toEqual(refused('write', 'us.orders'));
  await api.delete(path);
  raw.publish({ exchange: 'amq.topic', routingKey: 'us.orders' });
  expect(await raw.roundTrip()).toMatchObject(QUIET);
});
