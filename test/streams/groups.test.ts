import { cpSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { shareOut } from '../../src/engine/stream/assignment.js';
import { temporaryFolder, testBroker, until } from '../support/broker.js';
import { collect, KEEP } from '../support/deliveries.js';
import { apiAs } from '../support/http.js';
import { captureLog } from '../support/log.js';
import { range } from '../support/numbered.js';
import { FIRST, offsetOf, partitionOf, withStream } from '../support/streams.js';
import { commit, selectTransaction } from '../support/transactions.js';

const G = { ...FIRST, 'x-consumer-group': 'g' };
const positionsOf = ({ positions }) => positions.map(({ position }) => position);

test('each group gets every message, and after a restart only what it had not acked', async () => {
  const rig = await withStream({}, { dataDir: await temporaryFolder() });
  await rig.append(0, 10);
  const other = await rig.read({ ...G, 'x-consumer-group': 'other' });
  const reader = await rig.read(G, (message, channel) => message.text !== '4' && channel.ack(message));
  expect([await reader.numbers(10), await other.numbers(10)]).toEqual([range(0, 10), range(0, 10)]);
  await until(async () => (await rig.group()).unacknowledged === 1 && (await rig.group('other')).lag === 0);
  await rig.restart();
  await rig.append(10, 11);
  expect(await rig.group()).toMatchObject({ lag: 7, members: [], positions: [{ position: 4 }] });
  const resumed = await rig.read(G);
  expect(await resumed.numbers(2)).toEqual([4, 10]);
  expect(resumed.seen.map(({ fields }) => fields.redelivered)).toEqual([true, false]);
});

test('a partition moves only once its deliveries are settled, or its owner is gone', async () => {
  const rig = await withStream({ 'x-partitions': 2 });
  const old = await rig.read(G, KEEP);
  await rig.append(0, 2);
  await old.first(2);
  const joined = await rig.read(G);
  await rig.append(2, 4);
  await old.first(3);
  await joined.channel.prefetch(100);
  expect([old.seen.map(partitionOf).sort(), joined.seen]).toEqual([[0, 0, 1], []]);
  old.channel.ack(old.seen.find((message) => partitionOf(message) === 1));
  expect(await joined.numbers(1)).toEqual([3]);
  expect((await rig.group()).members.map(({ partitions }) => partitions)).toEqual([[0], [1]]);
  await old.close();
  expect(await joined.numbers(3)).toEqual([3, 0, 2]);
});

test('a slow member gets to all its partitions, however fast another is', async () => {
  const rig = await withStream({ 'x-partitions': 4 });
  await rig.api.post('queues/%2F/work/actions', { action: 'pause' });
  const slow = await rig.read(G, (message, channel) => setTimeout(() => channel.ack(message), 2), 4);
  await rig.read({ ...G, 'x-group-mode': 'ordered' }, undefined, 1);
  await rig.append(0, 2000);
  await rig.api.post('queues/%2F/work/actions', { action: 'resume' });
  await slow.first(100);
  expect(new Set(slow.seen.slice(0, 100).map(partitionOf)).size).toBe(2);
  await slow.first(1000);
  await until(async () => (await rig.group()).unacknowledged === 0);
});

test('resetting one partition leaves the acks in another', async () => {
  const rig = await withStream({ 'x-partitions': 2 });
  await rig.append(0, 6);
  const reader = await rig.read(G, (message, channel) => message.text !== '0' && channel.ack(message));
  await reader.first(6);
  await reader.close();
  await rig.api.post('queues/%2F/work/groups/g/reset', { offset: 2, partition: 1 });
  const next = await rig.read(G);
  await until(async () => (await rig.group()).lag === 0);
  expect(next.texts().sort()).toEqual(['0', '5']);
});

test('readers times partitions are limited', async () => {
  const rig = await withStream();
  await rig.channel.prefetch(1);
  for (const _ of range(0, 65)) await rig.channel.consume('work', KEEP);
  expect((await rig.api.call('PUT', 'queues/%2F/work/partitions', { count: 1024 })).text).toMatch(
    /limited to 65536/,
  );
  await rig.api.put('queues/%2F/work/partitions', { count: 1008 });
  await expect(rig.read()).rejects.toThrow(/406.*limited to 65536/);
});

test('partitions are shared evenly, and no more move than must', () => {
  const changes = fc.array(fc.option(fc.nat(), { freq: 2 }), { maxLength: 30 });
  const property = fc.property(fc.integer({ min: 1, max: 20 }), changes, (count, changes) => {
    const cursors = range(0, count).map(() => ({ owner: undefined }));
    const members = [];
    for (const leaver of changes) {
      const before = cursors.map(({ owner }) => owner);
      const changed =
        leaver === null ? members[members.push({}) - 1] : members.splice(leaver % members.length || 0, 1)[0];
      shareOut(cursors, members);
      const shares = members.map((member) => cursors.filter(({ owner }) => owner === member).length);
      if (members.length > 0) {
        expect(Math.max(...shares) - Math.min(...shares)).toBeLessThanOrEqual(1);
        expect(shares.reduce((a, b) => a + b)).toBe(count);
      }
      const needless = cursors.filter(
        ({ owner }, n) => owner !== before[n] && owner !== changed && before[n] !== changed,
      );
      expect(needless).toEqual([]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a nack delivers again, and one without requeue skips and counts', async () => {
  const rig = await withStream();
  await rig.append(0, 3);
  const reader = await rig.read(
    G,
    (message, channel) => channel.nack(message, false, message.text === '1' && !message.fields.redelivered),
    1,
  );
  expect(await reader.numbers(4)).toEqual([0, 1, 1, 2]);
  await until(async () => (await rig.group()).skipped === 3);
  expect(positionsOf(await rig.group())).toEqual([3]);
});

test('retries wait without holding up the rest, keep the position, and end in the parking queue', async () => {
  const rig = await withStream();
  await rig.append(0, 3);
  const positions = [];
  const reader = await rig.read({ ...G, 'x-retry-delays': [200, 0] }, async (message, channel) => {
    if (message.fields.redelivered) positions.push(...positionsOf(await rig.group()));
    if (message.text === '1') channel.nack(message);
    else channel.ack(message);
  });
  await until(async () => (await rig.group()).parked === 1);
  const { seen } = reader;
  expect(seen.map(({ text, properties }) => [text, properties.headers['x-delivery-count']])).toEqual([
    ['0', undefined],
    ['1', undefined],
    ['2', undefined],
    ['1', 1],
    ['1', 2],
  ]);
  expect(seen[3].at - seen[1].at).toBeGreaterThanOrEqual(200);
  expect([positions, positionsOf(await rig.group())]).toEqual([[1, 1], [3]]);
  const parked = await collect(rig.channel, 'work.g.dead-letter');
  await parked.first(1);
  expect(parked.seen.map(offsetOf)).toEqual([1]);
});

test('a shared group spreads one partition over its members, who must agree on that', async () => {
  const rig = await withStream();
  const shared = { ...G, 'x-group-mode': 'shared' };
  const readers = [await rig.read(shared, KEEP, 5), await rig.read(shared, KEEP, 5)];
  await rig.append(0, 12);
  const numbers = await Promise.all(readers.map((reader) => reader.numbers(5)));
  expect(numbers.flat().sort()).toEqual(range(0, 10));
  await expect(rig.read(G)).rejects.toThrow(/406.*x-group-mode/);
});

test('a stopped group can be reset and deleted, and one in use cannot', async () => {
  const rig = await withStream({ 'x-partitions': 2 }, { dataDir: await temporaryFolder() });
  const reset = (body) => rig.api.call('POST', 'queues/%2F/work/groups/g/reset', body);
  await rig.append(0, 10);
  const reader = await rig.read(G);
  await reader.first(10);
  expect((await reset({ offset: 'first' })).text).toMatch(/in use/);
  await reader.close();
  await reset({ offset: 2, partition: 1 });
  await rig.restart();
  expect(positionsOf(await rig.group())).toEqual([5, 2]);
  expect((await rig.api.call('GET', '/metrics')).text).toContain(
    'leveret_stream_group_lag{vhost="/",queue="work",group="g",partition="1"} 3',
  );
  await reset({ offset: new Date(0).toISOString() });
  expect(positionsOf(await rig.group())).toEqual([0, 0]);
  await rig.api.delete('queues/%2F/work/groups/g');
  await rig.restart();
  expect(await rig.api.get('queues/%2F/work/groups')).toEqual([]);
});

test('a group that retention has overtaken goes on at the oldest message, and the gap is counted', async () => {
  const rig = await withStream({ 'x-max-length-bytes': 20_000 });
  await (await rig.read(G)).close();
  await rig.append(0, 100, undefined, 1000);
  await until(async () => (await rig.figures()).messages <= 20);
  const [{ first_offset: oldest }] = await rig.partitions();
  expect(await (await rig.read(G)).numbers(100 - oldest)).toEqual(range(oldest, 100));
  expect(await rig.group()).toMatchObject({ missed: oldest });
});

test('a group keeps what it had not settled when retention drops it after a restart, and the gap after that is logged', async () => {
  const { logger, log } = captureLog('warn');
  const rig = await withStream(
    { 'x-max-length-bytes': 20_000 },
    { dataDir: await temporaryFolder(), logger },
  );
  await rig.append(0, 10, undefined, 1000);
  await (await rig.read(G, (message, channel) => offsetOf(message) < 4 && channel.ack(message))).first(10);
  await until(async () => (await rig.group()).unacknowledged === 6);
  await rig.restart();
  await rig.append(10, 100, undefined, 1000);
  await until(async () => (await rig.figures()).messages <= 20);
  const [{ first_offset: oldest }] = await rig.partitions();
  expect(await (await rig.read(G)).numbers(106 - oldest)).toEqual([...range(4, 10), ...range(oldest, 100)]);
  expect((await rig.api.call('GET', '/metrics')).text).toContain(
    `leveret_stream_group_missed_total{vhost="/",queue="work",group="g"} ${oldest - 10}\n`,
  );
  expect(log).toContainEqual(
    expect.objectContaining({ stream: 'work', group: 'g', missed: expect.any(Number) }),
  );
});

test("a member that times out loses its partition and its messages to another, after the group's wait", async () => {
  const rig = await withStream();
  const terms = { ...G, 'x-delayed-retry-min': 200 };
  await rig.append(0, 3);
  const startedAt = Date.now();
  const stuck = await rig.read({ ...terms, 'x-consumer-timeout': 100 }, KEEP);
  await stuck.first(3);
  const heir = await rig.read(terms);
  expect(await heir.numbers(3)).toEqual([0, 1, 2]);
  expect(heir.seen[0].at - startedAt).toBeGreaterThanOrEqual(300);
  await until(async () => (await rig.group()).lag === 0);
});

test('acked retention drops what every group has passed, and nothing without a group', async () => {
  const rig = await withStream({ 'x-retention': 'acked' });
  await rig.append(0, 10);
  await (await rig.read(FIRST)).first(10);
  const slow = await rig.read({ ...G, 'x-consumer-group': 'slow' }, KEEP);
  await (await rig.read(G)).first(10);
  await slow.first(10);
  slow.channel.ack(slow.seen[3], true);
  await until(async () => (await rig.figures()).messages === 6);
  await slow.close();
  await rig.api.delete('queues/%2F/work/groups/slow');
  await until(async () => (await rig.figures()).messages === 0);
});

test('an ack in a transaction moves the position only at the commit', async () => {
  const rig = await withStream();
  await rig.append(0, 2);
  const channel = await rig.connection.createChannel();
  await channel.prefetch(10);
  await selectTransaction(channel);
  await (await collect(channel, 'work', undefined, G)).first(2);
  await channel.prefetch(10);
  expect(positionsOf(await rig.group())).toEqual([0]);
  await commit(channel);
  expect(positionsOf(await rig.group())).toEqual([2]);
});

test('positions and deletions that no checkpoint has yet are there after a crash, whatever the name', async () => {
  const [dataDir, copy] = [await temporaryFolder(), await temporaryFolder()];
  const rig = await withStream({}, { dataDir });
  const names = ['short', 'n'.repeat(255), 'gone'];
  await rig.append(0, 3);
  for (const name of names) {
    const reader = await rig.read({ ...FIRST, 'x-consumer-group': name });
    await reader.first(3);
    await reader.close();
  }
  await rig.api.delete('queues/%2F/work/groups/gone');
  cpSync(dataDir, copy, { recursive: true });
  const groups = await apiAs(await testBroker({ dataDir: copy })).get('queues/%2F/work/groups');
  expect(Object.fromEntries(groups.map((group) => [group.name, positionsOf(group)]))).toEqual({
    [names[0]]: [3],
    [names[1]]: [3],
  });
});

test("a stream counts its readers' unsettled deliveries, and each message once", async () => {
  const rig = await withStream();
  await rig.append(0, 3);
  const readers = [await rig.read(G, KEEP), await rig.read(FIRST, KEEP)];
  for (const reader of readers) await reader.first(3);
  expect(await rig.figures()).toMatchObject({ messages: 3, messages_unacknowledged: 6 });
  for (const reader of readers) await reader.close();
  expect(await rig.figures()).toMatchObject({ messages: 3, messages_unacknowledged: 0 });
});
