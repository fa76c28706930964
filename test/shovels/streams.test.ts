import { describe, expect, onTestFinished, test } from 'vitest';
import { startLeveret } from '../../bench/leveret-process.js';
import { openChannel, testBroker, until } from '../support/broker.js';
import { apiAs } from '../support/http.js';
import { publishNumbered, range } from '../support/numbered.js';
import { drain, shovelsOf, sorted } from '../support/shovels.js';
import { STREAM, streamCases } from './stream-cases.js';

const A_TO_B = { 'src-queue': 'a', 'dest-queue': 'b' };

describe('a stream that is read in a group', () => streamCases(testBroker));
describe('one partition, which is read by offset', () =>
  streamCases(testBroker, { 'x-stream-partition': 0 }));

async function setUp(args = {}) {
  const broker = await testBroker();
  const { channel } = await openChannel(broker);
  await channel.assertQueue('a', { arguments: { ...STREAM.arguments, ...args } });
  return { channel, api: apiAs(broker), shovels: shovelsOf(broker) };
}

test('every partition is kept for the shovel while its destination is away, also a new one', async () => {
  const { channel, api, shovels } = await setUp({ 'x-partitions': 3, 'x-retention': 'acked' });
  await shovels.put('s', { 'src-queue': 'a', 'dest-exchange': 'missing' });
  await shovels.reaches('s', { state: 'terminated' });
  await publishNumbered(channel, 'a', range(0, 30));
  await api.put('queues/%2F/a/partitions', { count: 5 });
  await publishNumbered(channel, 'a', range(30, 60));
  await shovels.put('s', A_TO_B);
  await shovels.reaches('s', { forwarded: 60 });
  expect(sorted(await drain(channel, 'b'))).toEqual(range(0, 60));
});

test('an edit of the offset starts there, and the group goes with the shovel', async () => {
  const { channel, api, shovels } = await setUp();
  const groups = async () => (await api.get('queues/%2F/a/groups')).length;
  await publishNumbered(channel, 'a', range(0, 10));
  await shovels.put('s', A_TO_B);
  await shovels.reaches('s', { state: 'running' });
  await shovels.put('s', { ...A_TO_B, 'src-consumer-args': { 'x-stream-offset': 4 } });
  await shovels.reaches('s', { forwarded: 6 });
  expect(await groups()).toBe(1);
  await shovels.delete('s');
  await expect.poll(groups).toBe(0);
});

test('a deleted stream is waited for, and no classic queue takes its name', async () => {
  const { channel, shovels } = await setUp();
  await shovels.put('s', A_TO_B);
  await shovels.reaches('s', { state: 'running' });
  await channel.deleteQueue('a');
  await shovels.reaches('s', { state: 'terminated', reason: expect.stringContaining("no queue 'a'") });
  await channel.assertQueue('a', STREAM);
  await publishNumbered(channel, 'a', range(0, 10));
  await shovels.reaches('s', { forwarded: 10 });
});

test('the offset outlasts a kill', async () => {
  const [source, broker] = [await testBroker(), await startLeveret()];
  onTestFinished(() => broker.stop());
  const { channel } = await openChannel(source);
  const shovels = shovelsOf(broker);
  await channel.assertQueue('a', STREAM);
  await shovels.put('s', {
    ...A_TO_B,
    'src-uri': source.url,
    'src-consumer-args': { 'x-stream-partition': 0 },
  });
  await shovels.reaches('s', { state: 'running' });
  await publishNumbered(channel, 'a', range(0, 100), { persistent: true });
  await shovels.reaches('s', { forwarded: 100 });
  // Its answer waits for a commit, which then has the position too.
  await apiAs(broker).put('queues/%2F/sync', { durable: true });
  await broker.kill();
  await publishNumbered(channel, 'a', range(100, 200), { persistent: true });
  await broker.start();
  await until(async () => (await shovelsOf(broker).status('s')).forwarded >= 100);
  expect(await drain((await openChannel(broker)).channel, 'b')).toEqual(range(0, 200));
});
