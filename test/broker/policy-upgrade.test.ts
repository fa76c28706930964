// test/fixtures/format-2-policies.backup was taken from version 0.2.0, and is never made anew. It has:
//
//   queue     type and arguments                     messages  policies, highest priority first
//   orders    classic                                10        poison, short
//   payments  quorum                                 10        mirrored, short
//   cache     classic                                10        capped
//   full      quorum, at most 10, reject-publish     10        dropping
//   same      classic                                10        same
//   jobs      classic, x-retry-delays [0]            1 parked  jobs, which also matches jobs.dead-letter
import { writeFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { restoreBackup } from '../../src/maintenance/restore.js';
import { openChannel, temporaryFolder, until } from '../support/broker.js';
import { apiAs } from '../support/http.js';
import { depthsOf, pluggedBroker } from '../support/plugins.js';

const TEN = ['0', '1', '2', '3', '4', '5', '6', '7', '8', '9'];
const SHORT = { 'max-length': 2, 'message-ttl': 1, expires: 1 };

async function open(dataDir, options = {}) {
  const { broker, log } = await pluggedBroker([], { dataDir, ...options });
  const changes = log.filter(({ msg }) => msg.startsWith('policies are now chosen'));
  return { broker, changes, dataDir, api: apiAs(broker), ...(await openChannel(broker)) };
}

async function upgraded(backup = 'format-2-policies') {
  const dataDir = await temporaryFolder();
  await restoreBackup(`test/fixtures/${backup}.backup`, dataDir);
  return open(dataDir);
}

async function drain(channel, queue) {
  const bodies = [];
  for (let next = await channel.get(queue); next; next = await channel.get(queue))
    bodies.push(`${next.content}`);
  return bodies;
}

test('the first start logs each queue whose policy changes, and no later one does', async () => {
  const { broker, changes, dataDir } = await upgraded();
  const summary = changes.map(({ queue, before, after, kept }) => [queue, before.policy, after.policy, kept]);
  const noLimits = { 'max-length': null, 'message-ttl': null, expires: null };
  expect(summary).toEqual([
    ['cache', 'capped', undefined, undefined],
    ['full', 'dropping', 'dropping', { overflow: 'reject-publish' }],
    ['jobs.dead-letter', 'jobs', undefined, undefined],
    [
      'orders',
      'poison',
      'short',
      { ...noLimits, 'dead-letter-exchange': '', 'dead-letter-routing-key': 'dead' },
    ],
    ['payments', 'mirrored', 'short', noLimits],
  ]);
  await broker.close();
  expect((await open(dataDir)).changes).toEqual([]);
});

test('the change drops no message, also after a restart that imports the same policies', async () => {
  const first = await upgraded();
  const definitions = `${await temporaryFolder()}/definitions.json`;
  await writeFile(definitions, JSON.stringify(await first.api.get('definitions')));
  await first.broker.close();

  const { channel, api } = await open(first.dataDir, { definitions });
  channel.sendToQueue('full', Buffer.from('10'));
  await expect(channel.waitForConfirms()).rejects.toThrow('nacked');
  channel.reject(await channel.get('orders'), false);
  await until(async () => (await depthsOf(channel, 'dead'))[0] === 1);
  expect(await drain(channel, 'orders')).toEqual(TEN.slice(1));
  for (const queue of ['payments', 'cache', 'full', 'same']) expect(await drain(channel, queue)).toEqual(TEN);

  const orders = await api.get('queues/%2F/orders');
  expect(orders.effective_policy_definition).toEqual({
    'dead-letter-exchange': '',
    'dead-letter-routing-key': 'dead',
  });
  expect(orders.settings).toContainEqual({
    name: 'x-max-length',
    applied: { value: null, source: 'upgrade' },
    overruled: [{ value: 2, source: 'policy', policy: 'short' }],
  });
});

test('a queue keeps those settings until a policy that it has or had is saved', async () => {
  const { channel, api } = await upgraded();
  await api.put('policies/%2F/unrelated', { pattern: '', priority: -1, definition: { expires: 600_000 } });
  expect(await depthsOf(channel, 'orders', 'payments')).toEqual([10, 10]);

  await api.put('policies/%2F/poison', { pattern: '^orders$', priority: 2, definition: { 'max-length': 5 } });
  await until(async () => (await depthsOf(channel, 'orders'))[0] === 5);
  expect(await api.get('queues/%2F/orders')).not.toHaveProperty('kept_from_upgrade');
  expect(await depthsOf(channel, 'payments')).toEqual([10]);

  await api.put('policies/%2F/short', { pattern: '^(orders|payments)$', priority: 1, definition: SHORT });
  await until(async () => (await api.call('GET', 'queues/%2F/payments')).status === 404);
});

test("a quorum queue's old messages have the default priority", async () => {
  const { channel } = await upgraded();
  for (const priority of [3, undefined, 5])
    channel.sendToQueue('payments', Buffer.from(`${priority}`), { priority });
  await channel.waitForConfirms();
  expect(await drain(channel, 'payments')).toEqual(['5', ...TEN, 'undefined', '3']);
});

// In this backup from 0.2.0, the queue has 3 messages and the policy `keep`, whose pattern is ^\p{Cyrillic}+$.
// Below that is `short`, with a max-length of 1 for every queue.
test('a queue drops nothing when a pattern that matched its characters does not match its bytes', async () => {
  const { channel, changes } = await upgraded('format-2-characters');
  expect(await drain(channel, 'заказы')).toEqual(['0', '1', '2']);
  expect(changes).toMatchObject([
    { before: { policy: 'keep' }, after: { policy: 'short' }, kept: { 'max-length': 1000 } },
  ]);
});

// The same for the queue `jobs` and the pattern ^jobs|a{,2}*, which PCRE refuses. The user `odd` may configure a{,2}*.
test('stored patterns that no longer compile close no vhost, drop no message and allow nothing', async () => {
  const { broker, channel, changes } = await upgraded('format-2-repeats');
  expect(await drain(channel, 'jobs')).toEqual(['0', '1', '2']);
  expect(changes).toMatchObject([{ before: { policy: 'keep' }, kept: { 'max-length': 1000 } }]);
  const odd = await openChannel({ url: broker.url.replace(/\/\/(.*@)?/, '//odd:odd@') });
  await odd.channel.checkQueue('jobs');
  await expect(odd.channel.assertQueue('a')).rejects.toThrow('ACCESS_REFUSED');
});
