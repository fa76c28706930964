import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { bytesIn, openChannel, temporaryFolder, until } from '../support/broker.js';
import { range } from '../support/numbered.js';
import { holdWrites } from '../support/slow-disk.js';
import { FIRST, offsetOf, partitionOf, withStream } from '../support/streams.js';

const from = (offset) => ({ 'x-stream-offset': offset });
const onDisk = async (more = {}) => ({ dataDir: await temporaryFolder(), ...more });

test('an offset past either end is clamped, and a time or an age finds its message', async () => {
  const rig = await withStream();
  await rig.append(0, 5);
  const places = [-3, 2, 99, 'last', '1h', { '!': 'timestamp', value: 4e9 }];
  const readers = await Promise.all(places.map((place) => rig.read(from(place))));
  await rig.append(5, 6);
  expect(await Promise.all(readers.map(async ({ numbers }) => (await numbers(1))[0]))).toEqual([
    0, 2, 5, 4, 0, 5,
  ]);
});

test('all headers survive, and a publisher cannot forge the offset', async () => {
  const rig = await withStream();
  const headers = { list: [1, 'a'], table: { b: true }, 'x-deliver-after': 3_600_000 };
  await rig.publish('x', { headers: { ...headers, 'x-stream-offset': 77 } });
  const { seen, first } = await rig.read(FIRST);
  await first(1);
  expect(seen[0].properties.headers).toEqual({ ...headers, 'x-stream-offset': 0, 'x-stream-partition': 0 });
});

test('nothing is read or confirmed before it is synced', async () => {
  const rig = await withStream();
  const reader = await rig.read();
  const { release, writes } = holdWrites();
  let isConfirmed = false;
  const publishing = rig.publish('0', { persistent: false }).then(() => (isConfirmed = true));
  await until(() => writes.length > 0);
  await Promise.all([reader.channel.prefetch(100), rig.channel.prefetch(1)]);
  expect([reader.seen, isConfirmed, (await rig.api.get('queues/%2F/work/browse')).items]).toEqual([
    [],
    false,
    [],
  ]);
  release();
  await publishing;
  expect(await reader.numbers(1)).toEqual([0]);
});

test('readers at several offsets replay a stream of many budgets, after a restart', async () => {
  const rig = await withStream({}, await onDisk({ memoryBudget: '2MiB' }));
  await rig.append(0, 10_000, undefined, 1000);
  await rig.restart();
  const starts = [0, 3333, 9000];
  const readers = await Promise.all(starts.map((start) => rig.read(from(start))));
  for (const [index, start] of starts.entries())
    expect(await readers[index].numbers(10_000 - start)).toEqual(range(start, 10_000));
  expect(await rig.figures()).toMatchObject({ type: 'stream', messages: 10_000 });
});

test('a reader of many partitions reads each large message from disk about once', async () => {
  const rig = await withStream({ 'x-partitions': 64 }, await onDisk({ memoryBudget: '4MiB' }));
  await rig.append(0, 64, undefined, 256 * 1024);
  await rig.restart();
  await (await rig.read(FIRST, undefined, 1)).first(64);
  const [, bytesRead] = /^leveret_disk_read_bytes_total\S* (\d+)/m.exec(
    (await rig.api.call('GET', '/metrics')).text,
  );
  expect(Number(bytesRead)).toBeLessThan(1.5 * 64 * 256 * 1024);
});

test('a filter is exact, and may take the messages without a value', async () => {
  const rig = await withStream();
  await rig.append(0, 8, (n) => ({ headers: { 'x-stream-filter-value': ['a', 'b', 'c'][n % 4] } }));
  const filtered = async (args, count) => (await rig.read({ ...FIRST, ...args })).numbers(count);
  expect(await filtered({ 'x-stream-filter': 'b' }, 2)).toEqual([1, 5]);
  expect(await filtered({ 'x-stream-filter': ['a', 'c'] }, 4)).toEqual([0, 2, 4, 6]);
  expect(await filtered({ 'x-stream-filter': 'a', 'x-stream-match-unfiltered': true }, 4)).toEqual([
    0, 3, 4, 7,
  ]);
});

describe('partitions', () => {
  test('take a key by its CRC-32, and other messages in turn', async () => {
    const rig = await withStream({ 'x-partitions': 4 });
    await rig.append(0, 8, (n) => (n < 4 ? {} : { headers: { 'x-partition-key': n % 2 ? 'ann' : 'bob' } }));
    const { seen, first } = await rig.read(FIRST);
    await first(8);
    const places = seen
      .toSorted((a, b) => a.text - b.text)
      .map((each) => `${partitionOf(each)}:${offsetOf(each)}`);
    expect(places).toEqual(['0:0', '1:0', '2:0', '3:0', '0:1', '3:1', '0:2', '3:2']);
    expect(await (await rig.read({ ...FIRST, 'x-stream-partition': 2 })).numbers(1)).toContain(2);
  });

  test('can be raised under a reader, for good, and the old declaration still fits', async () => {
    const rig = await withStream({ 'x-partitions': 2 }, await onDisk());
    const { seen, first } = await rig.read();
    await rig.api.put('queues/%2F/work/partitions', { count: 3 });
    await rig.append(0, 3);
    await first(3);
    expect(seen.map(partitionOf).sort()).toEqual([0, 1, 2]);
    expect((await rig.api.call('PUT', 'queues/%2F/work/partitions', { count: 2 })).text).toMatch(
      /cannot be lowered/,
    );
    await rig.restart();
    const declare = (count) =>
      rig.channel.assertQueue('work', { arguments: { 'x-queue-type': 'stream', 'x-partitions': count } });
    await declare(2);
    expect(await rig.partitions()).toMatchObject(range(0, 3).map(() => ({ next_offset: 1 })));
    await expect(declare(4)).rejects.toThrow(/406.*x-partitions/);
  });
});

describe('retention', () => {
  test('by size keeps the newest over all partitions', async () => {
    const rig = await withStream({ 'x-max-length-bytes': 100_000, 'x-partitions': 2 });
    await rig.append(0, 1000, undefined, 1000);
    await until(async () => (await rig.figures()).messages <= 100);
    expect(await rig.figures()).toMatchObject({ messages: 100 });
    expect((await (await rig.read(FIRST)).numbers(100)).sort()).toEqual(range(900, 1000));
  });

  test('by size keeps a segment more, if the stream names its size', async () => {
    const rig = await withStream({ 'x-max-length-bytes': 20_000, 'x-stream-max-segment-size-bytes': 10_000 });
    await rig.append(0, 100, undefined, 1000);
    await until(async () => (await rig.figures()).messages <= 30);
    expect(await rig.figures()).toMatchObject({ messages: 30 });
  });

  test('by size also bounds messages that are nearly all headers', async () => {
    const rig = await withStream({ 'x-max-length-bytes': 10_000 });
    await rig.append(0, 100, () => ({ headers: { filler: 'x'.repeat(1000) } }));
    await until(async () => (await rig.partitions())[0].stored_bytes <= 40_000);
    const { messages } = await rig.figures();
    expect(messages).toBeGreaterThan(30);
    expect(messages).toBeLessThan(40);
  });

  test('by age, from a policy, can empty a stream, whose offsets go on after a restart', async () => {
    const rig = await withStream({}, await onDisk());
    await rig.append(0, 3);
    await rig.api.put('policies/%2F/brief', {
      pattern: '',
      definition: { 'max-age': '1s' },
    });
    await rig.channel.assertQueue('classic');
    await until(async () => (await rig.figures()).messages === 0);
    await rig.api.delete('policies/%2F/brief');
    await rig.restart();
    await rig.append(3, 4);
    const { seen, first } = await rig.read(FIRST);
    await first(1);
    expect(seen.map(offsetOf)).toEqual([3]);
  });
});

test.each(['deflate', 'brotli'])('%s shrinks the disk and changes nothing that is read', async (codec) => {
  const options = await onDisk({ memoryBudget: '2MiB' });
  const rig = await withStream({ 'x-compression': codec }, options);
  const noise = randomBytes(100_000).toString('latin1');
  await rig.append(0, 5000, undefined, 2000);
  await rig.publish(noise);
  await rig.restart();
  expect(await bytesIn(options.dataDir)).toBeLessThan(2_500_000);
  expect((await rig.api.get('queues/%2F/work/browse?offset=4000&count=1')).items[0].payload).toBe(
    '4000'.padEnd(2000),
  );
  expect(await (await rig.read(FIRST)).first(5001)).toEqual([
    ...range(0, 5000).map((n) => `${n}`.padEnd(2000)),
    noise,
  ]);
});

test('browsing goes page by page, from an offset or a time', async () => {
  const rig = await withStream({ 'x-partitions': 2 });
  await rig.append(0, 10);
  const page = (query) => rig.api.get(`queues/%2F/work/browse?${query}`);
  const numbersIn = ({ items }) => items.map(({ payload }) => Number(payload));
  const first = await page('offset=2&count=1');
  expect([...numbersIn(first), ...numbersIn(await page(`after=${first.next}`))]).toEqual(range(4, 10));
  expect(numbersIn(await page('partition=1&offset=2000-01-01T00:00:00Z'))).toEqual([1, 3, 5, 7, 9]);
  expect((await rig.api.call('GET', 'queues/%2F/work/browse?offset=soon')).text).toMatch(
    /'soon' is not first/,
  );
});

test('a paused stream delivers when it is resumed, and a deleted one frees its disk', async () => {
  const rig = await withStream();
  await rig.api.post('queues/%2F/work/actions', { action: 'pause' });
  const reader = await rig.read({ 'x-consumer-group': 'g' });
  await rig.append(0, 2);
  await reader.channel.prefetch(100);
  expect(reader.seen).toEqual([]);
  await rig.api.post('queues/%2F/work/actions', { action: 'resume' });
  await reader.first(2);
  await rig.channel.deleteQueue('work');
  await until(async () => (await rig.api.get('vhosts/%2F')).stored_bytes === 0);
});

test.each([
  [{ 'x-stream-offset': 'soon' }, 'x-stream-offset'],
  [{ 'x-stream-partition': 1 }, 'x-stream-partition'],
  [{ 'x-stream-partition': 0, 'x-consumer-group': 'g' }, 'x-stream-partition'],
  [{ 'x-consumer-group': '' }, 'x-consumer-group'],
  [{ 'x-group-mode': 'shared' }, 'x-group-mode'],
  [{ 'x-retry-delays': [1] }, 'x-retry-delays'],
  [{ 'x-stream-filter': [1] }, 'x-stream-filter'],
])('the consumer arguments %j are refused by name', async (args, name) => {
  await expect((await withStream()).read(args)).rejects.toThrow(new RegExp(`406.*'${name}'`));
});

test.each([
  ['x-partitions', 1025],
  ['x-max-age', '7 days'],
  ['x-retention', 'never'],
  ['x-compression', 'zip'],
  ['x-deduplication-window', 1000],
])('the stream argument %s: %j is refused by name', async (name, value) => {
  const { channel } = await openChannel((await withStream()).broker);
  const declaring = channel.assertQueue('bad', { arguments: { 'x-queue-type': 'stream', [name]: value } });
  await expect(declaring).rejects.toThrow(new RegExp(`406.*'${name}'`));
});
