import { expect, test } from 'vitest';
import { openChannel, temporaryFolder, testBroker } from '../support/broker.js';
import { leveret } from '../support/cli.js';
import { apiAs } from '../support/http.js';
import { numberOf, publishNumbered, range } from '../support/numbered.js';
import { drain, reachesDepth, shovelsOf } from '../support/shovels.js';
import { holdWrites } from '../support/slow-disk.js';
import { PARKED, refusalCases } from './refusal-cases.js';

const NOWHERE = { 'src-queue': 'a', 'dest-exchange': 'amq.fanout' };

refusalCases(testBroker);

async function setUp(options = {}) {
  const broker = await testBroker(options);
  const { channel } = await openChannel(broker);
  await channel.assertQueue('a');
  return { broker, channel, api: apiAs(broker), shovels: shovelsOf(broker) };
}

test('a parked message outlasts its TTL, a policy and a restart, and is sent on as it came', async () => {
  const dataDir = await temporaryFolder();
  const { broker, channel, api, shovels } = await setUp({ dataDir });
  await api.put('policies/%2F/all', { pattern: 'parked', definition: { 'max-length': 0 } });
  await shovels.put('s', NOWHERE);
  await shovels.reaches('s', { state: 'running' });
  await publishNumbered(channel, 'a', [1], { expiration: '0', headers: { kept: 1 } });
  await shovels.reaches('s', { parked: 1, pending: 0, parking_queue: PARKED });
  await broker.close();

  const next = await setUp({ dataDir });
  const ok = async (line) => (await leveret(...line.split(' '), '--url', next.broker.httpUrl)).stdout;
  await next.shovels.reaches('s', { state: 'running', parked: 1 });
  expect((await next.api.call('GET', '/metrics')).text).toContain(
    'leveret_shovel_messages_parked{vhost="/",shovel="s"} 1',
  );
  expect(await ok('shovels')).toMatch(/ 1 +messages are parked/);
  const received = [];
  await next.channel.assertQueue('b');
  await next.channel.bindQueue('b', 'amq.fanout', '');
  await next.channel.consume('b', (message) => received.push(message));
  expect(await ok('shovels redrive s')).toContain('Forwarded 1 parked message.');
  await expect.poll(() => received).toHaveLength(1);
  expect([received[0].properties.expiration, received[0].properties.headers]).toEqual(['0', { kept: 1 }]);
  await next.shovels.delete('s');
  await expect.poll(() => next.api.get('queues?columns=name')).toEqual([{ name: 'a' }, { name: 'b' }]);
});

test('the source is acked only when the parked message is synced', async () => {
  const { channel, api, shovels } = await setUp();
  await shovels.put('s', NOWHERE);
  await shovels.reaches('s', { state: 'running' });
  const disk = holdWrites();
  channel.sendToQueue('a', Buffer.from('x'));
  await shovels.reaches('s', { parked: 1, pending: 1 });
  expect(await api.get('queues/%2F/a')).toMatchObject({ messages_unacknowledged: 1 });
  disk.release();
  await shovels.reaches('s', { parked: 1, pending: 0 });
});

test('with no room for the parking queue, the message stays in the source and the status says why', async () => {
  const { channel, api, shovels } = await setUp();
  await api.put('vhost-limits/%2F/max-queues', { value: 1 });
  await publishNumbered(channel, 'a', range(0, 3));
  await shovels.put('s', NOWHERE);
  await shovels.reaches('s', {
    pending: 3,
    blocked_status: 'blocked',
    reason: expect.stringContaining('max-queues'),
  });
  await api.delete('vhost-limits/%2F/max-queues');
  await shovels.reaches('s', { pending: 0, parked: 3, blocked_status: 'running' });
});

test('a shovel that has finished stays for as long as it has something parked', async () => {
  const { channel, shovels } = await setUp();
  await publishNumbered(channel, 'a', range(0, 3));
  await shovels.put('s', { ...NOWHERE, 'src-delete-after': 'queue-length' });
  await shovels.reaches('s', { state: 'terminated', parked: 3, reason: expect.stringContaining('finished') });
  await channel.assertQueue('b');
  await channel.bindQueue('b', 'amq.fanout', '');
  expect(await shovels.redrive('s')).toEqual({ forwarded: 3, parked: 0 });
  await shovels.isGone('s');
});

test.each(['on-publish', 'no-ack'])(
  '%s parks what a full queue has not taken when the shovel stops',
  async (mode) => {
    const { channel, shovels } = await setUp();
    await channel.assertQueue('b', { maxLength: 2, overflow: 'reject-publish' });
    await publishNumbered(channel, 'a', range(0, 10));
    await shovels.put('s', { 'src-queue': 'a', 'dest-queue': 'b', 'ack-mode': mode });
    await shovels.reaches('s', { pending: 8, blocked_status: 'blocked' });
    await shovels.restart('s');
    await shovels.reaches('s', { parked: 8 });
    expect(await drain(channel, PARKED)).toEqual(range(2, 10));
  },
);

test('a message that does not fit a queue with others in it holds up no smaller one', async () => {
  const { channel, shovels } = await setUp();
  await channel.assertQueue('b', { overflow: 'reject-publish', arguments: { 'x-max-length-bytes': 5000 } });
  for (const number of range(0, 5))
    await publishNumbered(channel, 'a', [number], {}, number === 2 ? 6000 : 100);
  await shovels.put('s', { 'src-queue': 'a', 'dest-queue': 'b' });
  await shovels.reaches('s', { parked: 1, reason: expect.stringContaining('max-length-bytes') });
  await reachesDepth(channel, 'b', 4);
});

test('no small message overtakes a larger one that waits for room', async () => {
  const { channel, shovels } = await setUp();
  await channel.assertQueue('b', { overflow: 'reject-publish', arguments: { 'x-max-length-bytes': 20_000 } });
  for (const number of range(0, 100))
    await publishNumbered(channel, 'a', [number], {}, number === 80 ? 15_000 : 100);
  await shovels.put('s', { 'src-queue': 'a', 'dest-queue': 'b' });
  await shovels.reaches('s', { blocked_status: 'blocked' });
  const received = [];
  await channel.consume('b', ({ content }) => received.push(numberOf(content)), { noAck: true });
  await expect.poll(() => received, { timeout: 10_000 }).toEqual(range(0, 100));
});

test('a message that is parked is not also dead-lettered by the queue that refused it', async () => {
  const { channel, shovels } = await setUp();
  const toDead = { deadLetterExchange: '', deadLetterRoutingKey: 'dead' };
  await channel.assertQueue('full', { maxLength: 0, overflow: 'reject-publish-dlx', ...toDead });
  for (const queue of ['dead', 'beside']) await channel.assertQueue(queue);
  for (const queue of ['full', 'beside']) await channel.bindQueue(queue, 'amq.fanout', '');
  await publishNumbered(channel, 'a', [1]);
  await shovels.put('s', NOWHERE);
  await shovels.reaches('s', { parked: 1 });
  expect(await shovels.redrive('s', { queue: 'full' })).toEqual({ forwarded: 0, parked: 1 });
  expect([await drain(channel, 'dead'), await drain(channel, 'beside')]).toEqual([[], [1]]);
});

test('a duplicate needs no room in a full destination queue', async () => {
  const { channel, shovels } = await setUp();
  const window = { 'x-deduplication-window': 600_000 };
  await channel.assertQueue('b', { maxLength: 1, overflow: 'reject-publish', arguments: window });
  await publishNumbered(channel, 'a', [1, 2], { messageId: 'same' });
  await shovels.put('s', { 'src-queue': 'a', 'dest-queue': 'b' });
  await shovels.reaches('s', { forwarded: 2 });
});
