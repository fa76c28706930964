import { expect, test } from 'vitest';
import { openChannel, temporaryFolder, testBroker, until } from '../support/broker.js';
import { collect, withQueue } from '../support/deliveries.js';
import { addTenant, apiAs } from '../support/http.js';
import { consumeNumbered, numbersOf, publishNumbered, range } from '../support/numbered.js';

test('a lowered limit trims a long queue into its dead-letter queue, in order', async () => {
  const broker = await testBroker({ memoryBudget: '2MiB' });
  const { channel } = await openChannel(broker);
  for (const name of ['work', 'dead']) await channel.assertQueue(name);
  await publishNumbered(channel, 'work', range(0, 30_000), { persistent: true });
  const definition = { 'max-length': 10, 'dead-letter-exchange': '', 'dead-letter-routing-key': 'dead' };
  await apiAs(broker).put('policies/%2F/short', { pattern: '^work$', definition });
  expect(numbersOf(await consumeNumbered(channel, 'dead', 29_990))).toEqual(range(0, 29_990));
  expect(numbersOf(await consumeNumbered(channel, 'work', 10))).toEqual(range(29_990, 30_000));
});

test('a TTL reaches messages that are already there', async () => {
  const broker = await testBroker();
  const { channel } = await openChannel(broker);
  await channel.assertQueue('work');
  await publishNumbered(channel, 'work', range(0, 10));
  await apiAs(broker).put('operator-policies/%2F/brief', { pattern: '', definition: { 'message-ttl': 1 } });
  await until(async () => (await channel.checkQueue('work')).messageCount === 0);
});

test('policies and a pause survive a restart', async () => {
  const dataDir = await temporaryFolder();
  const first = await testBroker({ dataDir });
  await (await openChannel(first)).channel.assertQueue('work');
  await apiAs(first).put('policies/%2F/all', {
    pattern: '',
    definition: { 'max-length': 5, 'alternate-exchange': 'amq.fanout', 'ha-mode': 'all' },
  });
  await apiAs(first).put('operator-policies/%2F/all', { pattern: '', definition: { 'max-length': 2 } });
  await apiAs(first).post('queues/%2F/work/actions', { action: 'pause' });
  await first.close();

  const broker = await testBroker({ dataDir });
  const { channel } = await openChannel(broker);
  await channel.bindQueue('work', 'amq.fanout', '');
  for (const _ of range(0, 4)) channel.publish('amq.direct', 'unbound', Buffer.alloc(0));
  await channel.waitForConfirms();
  expect(await apiAs(broker).get('queues/%2F/work')).toMatchObject({
    messages: 2,
    paused: true,
    policy: 'all',
    operator_policy: 'all',
  });
});

test.each([
  [{ definition: { 'max-length': -1 } }, /x-max-length.*value_negative/],
  [{ definition: { 'message-ttl': '5' } }, /x-message-ttl.*unacceptable_type/],
  [{ definition: { 'max-lenght': 1 } }, /max-lenght: not recognised/],
  [{ definition: { 'delayed-retry-type': 'all' } }, /needs x-delayed-retry-min/],
  [{ definition: { 'federation-upstream': 'other' } }, /federation-upstream: not recognised/],
  [{ definition: {} }, /no keys/],
  [{ definition: { 'max-length': 1 }, pattern: '(a)\\1' }, /back-references/],
])('the policy %j is refused with the reason', async (policy, reason) => {
  const answer = await apiAs(await testBroker()).call('PUT', 'policies/%2F/bad', { pattern: '', ...policy });
  expect([answer.status, answer.body.reason]).toEqual([400, expect.stringMatching(reason)]);
});

test.for([
  ['all', { 'delivery-limit': 0 }, 1],
  ['classic_queues', { 'delivery-limit': 0 }, 0],
  ['classic_queues', { 'delivery-limit': 0, 'max-age': '1h' }, 1],
  ['all', { 'delivery-limit': 0, 'group-header': 'key' }, 0],
  ['all', { 'delivery-limit': 0, compression: 'deflate' }, 1],
])(
  'a policy for %s with %j leaves a classic queue %i rejected messages',
  async ([target, definition, left]) => {
    const { channel, api, publish } = await withQueue();
    await api.put('policies/%2F/all', { pattern: '', 'apply-to': target, definition });
    await publish('poison');
    channel.reject(await channel.get('work'), true);
    expect((await channel.checkQueue('work')).messageCount).toBe(left);
  },
);

test.for([
  [['reject', 'reject'], 0],
  [['nack', 'nack'], 1],
  [['nack', 'reject'], 1],
  [['recover', 'recover'], 1],
])(
  'past its delivery limit after %j, a quorum queue holds %i message, as RabbitMQ 4.3 keeps',
  async ([returns, held]) => {
    const { channel, api, publish, figures } = await withQueue({
      'x-queue-type': 'quorum',
      'x-delivery-limit': 1,
    });
    await publish('poison');
    for (const how of returns) await channel[how](await channel.get('work'));
    expect(await channel.get('work')).toBe(false);
    await expect.poll(figures).toMatchObject({ messages: held, messages_unacknowledged: 0 });

    await channel.assertQueue('dead');
    const definition = { 'dead-letter-exchange': '', 'dead-letter-routing-key': 'dead' };
    await api.put('policies/%2F/dlx', { pattern: '^work$', definition });
    await until(async () => (await figures()).messages === 0);
    expect((await figures('dead')).messages).toBe(held);
  },
);

test('a policy may have a TTL above ten years, and a consumer timeout of 0, which are none', async () => {
  const { channel, api, publish, figures } = await withQueue({ 'x-consumer-timeout': 600_000 });
  const definition = { 'message-ttl': 2 ** 50, expires: 2 ** 50, 'consumer-timeout': 0, 'max-length': 1 };
  await api.put('policies/%2F/all', { pattern: '', definition });
  for (const body of ['old', 'new']) await publish(body);
  expect(`${(await channel.get('work')).content}`).toBe('new');
  const applied = (await figures()).settings.filter((setting) => setting.applied);
  expect(applied.map(({ name, applied }) => [name, applied.value])).toEqual([
    ['x-consumer-timeout', 600_000],
    ['x-max-length', 1],
  ]);
});

test.for([false, true])(
  'a policy for a queue spares its parking queue, unless it names that alone (declared by a client: %s)',
  async (isDeclared) => {
    const rig = await withQueue({ 'x-retry-delays': [0] }, { dataDir: await temporaryFolder() });
    const parked = async () => (await rig.api.call('GET', 'queues/%2F/work.dead-letter')).body.messages;
    if (isDeclared) await rig.channel.assertQueue('work.dead-letter');
    await rig.api.put('policies/%2F/work', {
      pattern: '^work',
      priority: 1,
      definition: { 'max-length': 1 },
    });
    await collect(rig.channel, 'work', (message) => rig.channel.nack(message));
    for (const count of [1, 2, 3]) {
      await rig.publish(count);
      await until(async () => (await parked()) === count);
    }
    await rig.channel.deleteQueue('work');
    await rig.restart();
    expect(await rig.figures('work.dead-letter')).toMatchObject({ policy: null, messages: 3 });
    await rig.api.put('policies/%2F/parked', { pattern: '\\.dead-letter$', definition: { 'max-length': 2 } });
    await until(async () => (await parked()) === 2);
  },
);

test('a queue that only has the name of a parking queue gets its policy as in RabbitMQ', async () => {
  const { channel, api, figures } = await withQueue();
  await channel.assertQueue('work.dead-letter');
  await api.put('policies/%2F/work', { pattern: '^work', definition: { 'max-length': 1 } });
  expect(await figures('work.dead-letter')).toMatchObject({ policy: 'work' });
});

test("a policymaker's patterns are bounded in total", async () => {
  const { api } = await addTenant(await testBroker(), 'shop', 'policymaker');
  const put = async (name) =>
    (
      await api.call('PUT', `policies/shop/${name}`, {
        pattern: '(abcdef){1000}',
        definition: { expires: 1 },
      })
    ).status;
  expect([await put('a'), await put('b'), await put('c'), await put('b')]).toEqual([201, 201, 400, 204]);
});
