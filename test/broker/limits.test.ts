import { once } from 'node:events';
import { expect, test } from 'vitest';
import { openChannel, temporaryFolder, testBroker, until } from '../support/broker.js';
import { addTenant, apiAs } from '../support/http.js';
import { consumeNumbered, numberedBody, numbersOf, publishNumbered, range } from '../support/numbered.js';

async function tenantWith(limit, value, options = {}) {
  const broker = await testBroker(options);
  const admin = apiAs(broker);
  const tenant = await addTenant(broker, 'shop');
  await admin.put(`vhost-limits/shop/${limit}`, { value });
  const publisher = await openChannel(tenant);
  await publisher.channel.assertQueue('work');
  return { broker, admin, tenant, ...publisher };
}

test('a tenant that stores too much is blocked alone, until its consumers catch up', async () => {
  const { broker, admin, tenant, connection, channel } = await tenantWith('max-stored-bytes', 100_000);
  const blocked = once(connection, 'blocked');
  const publishing = publishNumbered(channel, 'work', range(0, 500), { persistent: true }, 1000);
  expect(await blocked).toEqual(['the vhost has reached its max-stored-bytes limit']);
  expect((await admin.get('vhosts/shop')).stored_bytes).toBeLessThan(101_200);
  expect(await admin.get('connections')).toMatchObject([{ state: 'blocked' }]);
  const message = { routing_key: 'work', payload: '', payload_encoding: 'string', properties: {} };
  expect((await admin.call('POST', 'exchanges/shop/amq.default/publish', message)).status).toBe(429);

  const neighbour = await openChannel(broker);
  await neighbour.channel.assertQueue('work');
  await publishNumbered(neighbour.channel, 'work', range(0, 500), {}, 1000);

  const unblocked = once(connection, 'unblocked');
  expect(numbersOf(await consumeNumbered((await openChannel(tenant)).channel, 'work', 500))).toEqual(
    range(0, 500),
  );
  await Promise.all([publishing, unblocked]);
  await until(async () => (await admin.get('vhosts/shop')).stored_bytes === 0);
});

test('headers count as stored bytes, across a restart, until a purge', async () => {
  const dataDir = await temporaryFolder();
  const { broker, admin, channel } = await tenantWith('max-stored-bytes', 1e9, { dataDir });
  await publishNumbered(
    channel,
    'work',
    range(0, 100),
    { persistent: true, headers: { pad: 'x'.repeat(5000) } },
    10,
  );
  const { stored_bytes } = await admin.get('vhosts/shop');
  expect(stored_bytes).toBeGreaterThan(500_000);
  await broker.close();

  const again = apiAs(await testBroker({ dataDir }));
  expect(await again.get('vhosts/shop')).toMatchObject({ stored_bytes });
  expect(await again.get('vhost-limits')).toEqual([{ vhost: 'shop', value: { 'max-stored-bytes': 1e9 } }]);
  await again.delete('queues/shop/work/contents');
  await until(async () => (await again.get('vhosts/shop')).stored_bytes === 0);
});

test('a blocked connection goes on when the limit is lifted', async () => {
  const { admin, connection, channel } = await tenantWith('max-stored-bytes', 0);
  const publishing = publishNumbered(channel, 'work', [0]);
  await once(connection, 'blocked');
  await admin.delete('vhost-limits/shop/max-stored-bytes');
  await publishing;
  expect((await channel.checkQueue('work')).messageCount).toBe(1);
});

test('a blocked connection can be closed by an operator', async () => {
  const { admin, connection, channel, closed } = await tenantWith('max-stored-bytes', 0);
  channel.sendToQueue('work', numberedBody(0), {}, () => {});
  await once(connection, 'blocked');
  await admin.delete('connections/username/shop');
  expect((await closed).code).toBe(320);
});

test('the publish rate is shared among publishers, and drops nothing', async () => {
  const { tenant, connection, channel } = await tenantWith('max-publish-rate', 200);
  const other = await openChannel(tenant);
  const blocked = once(connection, 'blocked');
  const start = Date.now();
  await Promise.all([
    publishNumbered(channel, 'work', range(0, 300)),
    publishNumbered(other.channel, 'work', range(300, 600)),
  ]);
  // A full bucket of 200, and 400 more at 200 a second. Only a broker that is too fast can fail this.
  expect(Date.now() - start).toBeGreaterThanOrEqual(1990);
  expect(await blocked).toEqual(['the vhost has reached its max-publish-rate limit']);

  const order = numbersOf(await consumeNumbered(channel, 'work', 600));
  expect(order.filter((number) => number < 300)).toEqual(range(0, 300));
  expect(order.filter((number) => number >= 300)).toEqual(range(300, 600));
});

test('a blocked connection whose client has gone is let go', async () => {
  const { admin, connection, channel } = await tenantWith('max-stored-bytes', 0);
  for (const number of range(0, 100)) channel.sendToQueue('work', numberedBody(number, 2000), {}, () => {});
  await once(connection, 'blocked');
  connection.connection.stream.destroy();
  await until(async () => (await admin.get('connections')).length === 0);
});

test.each([{ messageTtl: 0 }, { maxLength: 0 }])(
  'dead-lettering by %o through fanouts cannot multiply a message far past the limit, and loses none',
  async (cause) => {
    const { admin, channel } = await tenantWith('max-stored-bytes', 100_000);
    for (const layer of range(0, 3)) {
      await channel.assertExchange(`layer${layer}`, 'fanout');
      for (const number of range(0, 20)) {
        const name = `${layer}.${number}`;
        await channel.assertQueue(
          name,
          layer < 2 ? { ...cause, deadLetterExchange: `layer${layer + 1}` } : {},
        );
        await channel.bindQueue(name, `layer${layer}`, '');
      }
    }
    channel.publish('layer0', '', numberedBody(0, 1000));
    await channel.waitForConfirms();
    const vhost = () => admin.get('vhosts/shop');
    const total = async (figure) =>
      (await admin.get('queues/shop')).reduce((sum, queue) => sum + queue[figure], 0);
    await until(async () => (await total('messages_held')) > 0);
    expect((await vhost()).stored_bytes).toBeLessThan(250_000);
    await admin.delete('vhost-limits/shop/max-stored-bytes');
    await expect.poll(() => total('messages_ready'), { timeout: 30_000 }).toBe(20 ** 3);
  },
);
