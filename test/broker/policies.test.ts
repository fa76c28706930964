import { expect, test } from 'vitest';
import { openChannel, temporaryFolder, testBroker, until } from '../support/broker.js';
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
  [{ definition: {} }, /no keys/],
  [{ definition: { 'max-length': 1 }, pattern: '(a)\\1' }, /back-references/],
])('the policy %j is refused with the reason', async (policy, reason) => {
  const answer = await apiAs(await testBroker()).call('PUT', 'policies/%2F/bad', { pattern: '', ...policy });
  expect([answer.status, answer.body.reason]).toEqual([400, expect.stringMatching(reason)]);
});

test("a policy's delivery limit drops nothing from a classic queue", async () => {
  const broker = await testBroker();
  const { channel } = await openChannel(broker);
  await apiAs(broker).put('policies/%2F/all', { pattern: '', definition: { 'delivery-limit': 0 } });
  const left = [];
  for (const type of ['classic', 'quorum']) {
    await channel.assertQueue(type, { arguments: { 'x-queue-type': type } });
    await publishNumbered(channel, type, [0]);
    channel.nack(await channel.get(type));
    left.push((await channel.checkQueue(type)).messageCount);
  }
  expect(left).toEqual([1, 0]);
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
