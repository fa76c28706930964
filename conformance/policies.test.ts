import { describe, expect } from 'vitest';
import { differs } from './support/broker.ts';
import { test } from './support/managed-test.ts';
import type { Tenant } from './support/tenant.ts';
import { eventually } from './support/wait.ts';

const FIVE = ['1', '2', '3', '4', '5'];
const HAS_NO_MIRRORING = differs({ leveret: false, rabbitmq3: false, rabbitmq4: true });

/** RabbitMQ tells a queue of a new policy after it has answered the request. */
function waitForPolicy({ api, vhost }: Tenant, definition: object, queue = 'q') {
  const read = async () => (await api.get(`/queues/${vhost}/${queue}`)).effective_policy_definition;
  return eventually(read).toEqual(definition);
}

const operatorPolicy = (tenant: Tenant, definition: object) =>
  tenant.policy('cap', '', definition, { 'apply-to': 'queues' }, 'operator-policies');

describe('a policy', () => {
  test('applies to a queue that is declared later, if its pattern matches', async ({ tenant, client }) => {
    await tenant.policy('short', 'ord', { 'max-length': 2 });
    await tenant.declare('my-orders', 'other');
    for (const queue of ['my-orders', 'other']) await client.send(queue, FIVE);
    expect(await client.drain('my-orders')).toEqual(['4', '5']);
    expect(await client.drain('other')).toEqual(FIVE);
  });

  test('trims a live queue, and stops when it is deleted', async ({ api, tenant, vhost, client }) => {
    await tenant.declare('q');
    await client.send('q', FIVE);
    await tenant.policy('short', '^q$', { 'max-length': 3 });
    await client.waitForCount('q', 3);
    await tenant.policy('short', '^q$', { 'max-length': 1 });
    await client.waitForCount('q', 1);
    await api.delete(`/policies/${vhost}/short`);
    await waitForPolicy(tenant, {});
    await client.send('q', ['6', '7']);
    expect(await client.drain('q')).toEqual(['5', '6', '7']);
  });

  test('stays in its vhost', async ({ tenant, neighbour, client }) => {
    await neighbour.policy('short', '', { 'max-length': 1 });
    await tenant.declare('q');
    await client.send('q', FIVE);
    expect(await client.drain('q')).toEqual(FIVE);
  });

  test('sets max-length-bytes and overflow', async ({ tenant, client }) => {
    await tenant.declare('q');
    const definition = { 'max-length-bytes': 2, overflow: 'reject-publish' };
    await tenant.policy('full', '^q$', definition);
    await waitForPolicy(tenant, definition);
    await client.send('q', ['1', '2']);
    await expect(client.send('q', '3')).rejects.toThrow('nacked');
    expect(await client.drain('q')).toEqual(['1', '2']);
  });

  test('sets message-ttl and dead-lettering', async ({ tenant, client }) => {
    await tenant.declare('q', 'dead');
    await client.channel.bindQueue('dead', 'amq.direct', 'late');
    const definition = {
      'message-ttl': 20,
      'dead-letter-exchange': 'amq.direct',
      'dead-letter-routing-key': 'late',
    };
    await tenant.policy('brief', '^q$', definition);
    await waitForPolicy(tenant, definition);
    await client.send('q', 'body');
    expect((await client.take('dead')).properties.headers).toMatchObject({
      'x-first-death-reason': 'expired',
    });
  });

  test('sets expires on a live queue', async ({ api, tenant, vhost }) => {
    await tenant.declare('q', 'kept');
    await tenant.policy('idle', '^q$', { expires: 100 });
    await eventually(() => api.names(`/queues/${vhost}`)).toEqual(['kept']);
  });

  test('sets delivery-limit on a quorum queue', async ({ tenant, client }) => {
    await tenant.policy('twice', '', { 'delivery-limit': 1 }, { 'apply-to': 'queues' });
    const { queue, dead } = await client.deadLettering({ 'x-queue-type': 'quorum' }, { durable: true });
    await client.send(queue, 'poison');
    for (let turn = 0; turn < 2; turn++) client.channel.reject(await client.take(queue), true);
    expect((await client.take(dead)).properties.headers).toMatchObject({
      'x-first-death-reason': 'delivery_limit',
    });
  });

  test('gives a live exchange an alternate, and takes it away', async ({ api, tenant, vhost, client }) => {
    const exchange = await client.exchange('direct');
    const queue = await client.boundQueue('amq.fanout');
    await client.publish(exchange, 'k', 'before');
    await tenant.policy(
      'spare',
      exchange,
      { 'alternate-exchange': 'amq.fanout' },
      { 'apply-to': 'exchanges' },
    );
    expect(await api.get(`/exchanges/${vhost}/${exchange}`)).toMatchObject({
      policy: 'spare',
      arguments: {},
    });
    await client.publish(exchange, 'k', 'during');
    await api.delete(`/policies/${vhost}/spare`);
    await client.publish(exchange, 'k', 'after');
    expect(await client.drain(queue)).toEqual(['during']);
  });

  test('for exchanges leaves queues alone', async ({ tenant, client }) => {
    await tenant.policy('short', '', { 'max-length': 1 }, { 'apply-to': 'exchanges' });
    const queue = await client.queueWith(FIVE);
    expect(await client.drain(queue)).toEqual(FIVE);
  });

  test('is no part of what a redeclare compares', async ({ api, tenant, vhost }) => {
    await tenant.policy('short', '', { 'max-length': 1 });
    await tenant.declare('q');
    expect(await api.status('PUT', `/queues/${vhost}/q`, {})).toBe(204);
    expect(await api.status('PUT', `/queues/${vhost}/q`, { arguments: { 'x-max-length': 1 } })).toBe(400);
  });

  test('may hold mirroring and lazy keys', async ({ tenant, client, skip }) => {
    skip(HAS_NO_MIRRORING, 'RabbitMQ 4 refuses ha-mode');
    const definition = { 'ha-mode': 'exactly', 'ha-params': 2, 'ha-sync-mode': 'automatic' };
    await tenant.policy('ha', '', { ...definition, 'queue-mode': 'lazy', 'max-length': 2 });
    expect(await client.drain(await client.queueWith(FIVE))).toEqual(['4', '5']);
  });
});

describe('with an argument too', () => {
  test.for([
    { policy: 2, argument: 4 },
    { policy: 4, argument: 2 },
  ])('the lower length limit wins: policy $policy, argument $argument', async (row, { tenant, client }) => {
    await tenant.policy('short', '', { 'max-length': row.policy });
    const queue = await client.queueWith(FIVE, { 'x-max-length': row.argument });
    expect(await client.drain(queue)).toEqual(['4', '5']);
  });

  test("the argument's dead-letter key wins, beside the policy's exchange", async ({ tenant, client }) => {
    const dead = await client.boundQueue('amq.fanout');
    await tenant.policy('dlx', '', {
      'dead-letter-exchange': 'amq.fanout',
      'dead-letter-routing-key': 'from-policy',
    });
    const args = { 'x-dead-letter-exchange': 'amq.fanout', 'x-dead-letter-routing-key': 'from-argument' };
    await client.rejectNext(await client.queueWith(['body'], args));
    expect((await client.take(dead)).fields.routingKey).toBe('from-argument');
  });

  test("the argument's alternate exchange wins", async ({ tenant, client }) => {
    const [byPolicy, byArgument] = [
      await client.boundQueue('amq.fanout'),
      await client.boundQueue('amq.direct'),
    ];
    await tenant.policy('spare', '^conformance-x', { 'alternate-exchange': 'amq.fanout' });
    await client.publish(await client.exchange('direct', { alternateExchange: 'amq.direct' }), '', 'body');
    expect([await client.count(byPolicy), await client.count(byArgument)]).toEqual([0, 1]);
  });
});

test('only the matching policy of highest priority applies', async ({ api, tenant, vhost, client }) => {
  await tenant.policy('low', '', { 'max-length': 1 }, { priority: 1 });
  await tenant.policy('high', '^q$', { 'message-ttl': 600_000 }, { priority: 2 });
  await tenant.policy('highest', '^other$', { 'max-length': 2 }, { priority: 3 });
  await tenant.declare('q');
  await client.send('q', FIVE);
  expect(await client.count('q')).toBe(5);
  await eventually(() => api.get(`/queues/${vhost}/q`)).toMatchObject({ policy: 'high' });
  await api.delete(`/policies/${vhost}/high`);
  await client.waitForCount('q', 1);
});

describe("a policy with a key that the queue's type lacks is passed over", () => {
  test('so a classic queue does not get its TTL', async ({ tenant, client }) => {
    await tenant.policy('poison', '', { 'delivery-limit': 5, 'message-ttl': 0 });
    expect(await client.drain(await client.queueWith(FIVE))).toEqual(FIVE);
  });

  test('so mirroring does not hide the dead-lettering of a quorum queue', async ({
    tenant,
    client,
    skip,
  }) => {
    skip(HAS_NO_MIRRORING, 'RabbitMQ 4 refuses ha-mode');
    const dead = await client.boundQueue('amq.fanout');
    await tenant.policy('ha', '', { 'ha-mode': 'all' }, { priority: 2 });
    await tenant.policy('dlx', '', { 'dead-letter-exchange': 'amq.fanout' }, { priority: 1 });
    const queue = await client.queue({ 'x-queue-type': 'quorum' }, { durable: true });
    await client.send(queue, 'body');
    await client.rejectNext(queue);
    expect((await client.take(dead)).content.toString()).toBe('body');
  });
});

describe('an operator policy', () => {
  test('trims a live queue, below its argument', async ({ tenant, client }) => {
    const queue = await client.queueWith(FIVE, { 'x-max-length': 10 });
    await operatorPolicy(tenant, { 'max-length': 2 });
    await client.waitForCount(queue, 2);
    expect(await client.drain(queue)).toEqual(['4', '5']);
  });

  test('merges with the policy, and the lower value wins', async ({ api, tenant, vhost, client }) => {
    await tenant.declare('q');
    await tenant.policy('own', '', { 'max-length': 4, 'message-ttl': 600_000, overflow: 'drop-head' });
    await operatorPolicy(tenant, { 'max-length': 2, 'message-ttl': 900_000, 'max-length-bytes': 100 });
    await waitForPolicy(tenant, {
      'max-length': 2,
      'message-ttl': 600_000,
      'max-length-bytes': 100,
      overflow: 'drop-head',
    });
    expect(await api.get(`/queues/${vhost}/q`)).toMatchObject({ policy: 'own', operator_policy: 'cap' });
    await client.send('q', FIVE);
    expect(await client.drain('q')).toEqual(['4', '5']);
  });
});
