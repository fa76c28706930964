import { cpSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PositionSet } from '../../src/storage/tracks/position-set.js';
import { openChannel, temporaryFolder, until } from '../support/broker.js';
import { leveret } from '../support/cli.js';
import { HOUR, KEEP } from '../support/deliveries.js';
import { range } from '../support/numbered.js';
import { FIRST, offsetOf, partitionOf, withStream } from '../support/streams.js';
import { controlTime } from '../support/time.js';

const GROUP = 'queues/%2F/work/groups/g';
const retrying = (...delays) => ({ ...FIRST, 'x-consumer-group': 'g', 'x-retry-delays': delays });
const NACK = (message, channel) => channel.nack(message);
const withId = (n) => ({ messageId: `m${n}` });
const countOf = ({ properties }) => properties.headers['x-delivery-count'];
const reaches = (rig, facts) => expect.poll(() => rig.group(), { timeout: 30_000 }).toMatchObject(facts);

/** A broker on what a crash would leave, once all so far is committed. */
async function afterCrash(rig, dataDir, args = {}) {
  const copy = await temporaryFolder();
  await rig.channel.assertQueue(`sync-${Math.random()}`);
  cpSync(dataDir, copy, { recursive: true });
  return withStream(args, { dataDir: copy });
}

async function flood(rig, from) {
  await rig.append(from, from + 50, undefined, 1000);
  await until(async () => (await rig.partitions())[0].first_offset >= from);
}

test('waits and counts go on after a crash, and what was acked meanwhile stays acked', async () => {
  const { pass } = controlTime();
  const dataDir = await temporaryFolder();
  const terms = retrying(0, HOUR);
  const before = await withStream({}, { dataDir });
  await before.append(0, 3);
  await (
    await before.read(terms, (message, channel) => channel[message.text === '1' ? 'nack' : 'ack'](message))
  ).first(4);
  await reaches(before, { unacknowledged: 0, retrying: 1 });
  pass(HOUR);
  const rig = await afterCrash(before, dataDir);
  expect(await rig.group()).toMatchObject({ positions: [{ position: 1 }] });
  const reader = await rig.read(terms, NACK);
  await reaches(rig, { parked: 1, lag: 0 });
  expect(reader.seen.map((message) => [message.text, offsetOf(message), countOf(message)])).toEqual([
    ['1', 1, 2],
  ]);
  expect(await rig.figures('work.g.dead-letter')).toMatchObject({ messages: 1 });
});

test('returns from lost consumers are counted through a restart', async () => {
  const rig = await withStream({}, { dataDir: await temporaryFolder() });
  await rig.append(0, 1);
  const lost = await rig.read(retrying(HOUR), KEEP);
  await lost.first(1);
  await lost.close();
  await rig.restart();
  const reader = await rig.read(retrying(HOUR));
  await reader.first(1);
  expect(reader.seen.map(countOf)).toEqual([1]);
});

test('waiting retries are listed and cancelled, in the API and the CLI', async () => {
  const rig = await withStream({}, { dataDir: await temporaryFolder() });
  const cli = (...words) => leveret('streams', ...words, '--url', rig.broker.httpUrl);
  await rig.append(0, 3, withId);
  await rig.read(retrying(HOUR), NACK);
  await reaches(rig, { retrying: 3 });
  await rig.restart();
  expect((await rig.api.get(`${GROUP}/pending`)).items).toMatchObject(
    range(0, 3).map((n) => ({
      payload: `${n}`,
      state: 'retrying',
      delivery_count: 1,
      properties: { headers: { 'x-stream-offset': n } },
    })),
  );
  expect(await rig.api.post(`${GROUP}/cancel`, { message_id: 'm0' })).toEqual({ cancelled: 1 });
  await cli('cancel', 'work', 'g', 'm1');
  await rig.restart();
  expect(JSON.stringify(await cli('pending', 'work', 'g')).match(/ m\d /g)).toEqual([' m2 ']);
  expect(await rig.group()).toMatchObject({ retrying: 1, positions: [{ position: 2 }] });
  expect((await rig.api.call('GET', 'queues/%2F/work/groups/none/pending')).status).toBe(404);
});

test("a check counts a group's retries among the messages", async () => {
  const dataDir = await temporaryFolder();
  const rig = await withStream({}, { dataDir });
  await rig.append(0, 2);
  await rig.read(retrying(HOUR), NACK);
  await reaches(rig, { retrying: 2 });
  await rig.broker.close();
  expect((await leveret('check', '--data-dir', dataDir)).stdout).toContain('readable messages: 4');
});

test('a retry outlasts retention, and then parks', async () => {
  const { pass } = controlTime();
  const rig = await withStream({ 'x-max-length-bytes': 10_000 }, { dataDir: await temporaryFolder() });
  await rig.append(0, 1);
  const failing = await rig.read(retrying(HOUR), NACK);
  await reaches(rig, { retrying: 1 });
  await failing.close();
  await flood(rig, 1);
  await rig.api.post(`${GROUP}/reset`, { offset: 'first' });
  pass(HOUR);
  await rig.restart();
  await rig.read(retrying(HOUR), (message, channel) =>
    channel[message.text === '0' ? 'nack' : 'ack'](message),
  );
  await reaches(rig, { parked: 1, lag: 0 });
  expect((await rig.channel.get('work.g.dead-letter')).content.toString()).toBe('0');
});

test('what retention drops while it is out can still be acked, retried, or delivered after a crash', async () => {
  const [dataDir, args] = [await temporaryFolder(), { 'x-max-length-bytes': 10_000 }];
  const rig = await withStream(args, { dataDir });
  await rig.append(0, 3);
  const { seen, channel, first } = await rig.read(retrying(HOUR), KEEP, 3);
  await first(3);
  await channel.cancel(seen[0].fields.consumerTag);
  await flood(rig, 3);
  channel.ack(seen[0]);
  channel.nack(seen[1]);
  await reaches(rig, { retrying: 1, unacknowledged: 1 });

  const after = await afterCrash(rig, dataDir, args);
  expect((await after.api.get(`${GROUP}/pending`)).items).toMatchObject([{ payload: '1' }]);
  const reader = await after.read(retrying(HOUR));
  expect((await reader.numbers(2))[0]).toBe(2);
  expect(reader.seen[0].fields.redelivered).toBe(true);
});

const WAYS_BACK = {
  'a redrive': (rig) => rig.api.post('queues/%2F/work.g.dead-letter/redrive', {}),
  async 'a client'(rig) {
    const { content, properties } = await rig.channel.get('work.g.dead-letter', { noAck: true });
    await rig.publish(content, properties);
  },
  async 'a redrive of what version 0.2.0 parked'(rig) {
    const { content, properties } = await rig.channel.get('work.g.dead-letter', { noAck: true });
    delete properties.headers['x-consumer-group'];
    await rig.publish(content, properties, 'work.g.dead-letter');
    await WAYS_BACK['a redrive'](rig);
  },
};

test.each(Object.entries(WAYS_BACK))(
  '%s returns a parked message to its group alone, after retention and a crash, with all its retries',
  async (_, sendBack) => {
    const [dataDir, args] = [await temporaryFolder(), { 'x-max-length-bytes': 10_000 }];
    const before = await withStream(args, { dataDir });
    await before.append(0, 1);
    const failing = await before.read(retrying(0), NACK);
    await reaches(before, { parked: 1 });
    await failing.close();
    await flood(before, 1);
    await before.api.post(`${GROUP}/reset`, { offset: 'next' });
    await sendBack(before);

    const rig = await afterCrash(before, dataDir, args);
    expect(await rig.partitions()).toMatchObject([{ next_offset: 51 }]);
    expect(await rig.group()).toMatchObject({ lag: 1 });
    const reader = await rig.read(retrying(0), NACK);
    await reaches(rig, { parked: 2, lag: 0 });
    expect(reader.seen.map((message) => [message.text, offsetOf(message), countOf(message)])).toEqual([
      ['0', 0, undefined],
      ['0', 0, 1],
    ]);
  },
);

test('a redrive leaves what a deleted group parked, and the group takes its copies with it', async () => {
  const rig = await withStream({ 'x-retention': 'acked' });
  await rig.append(0, 2);
  const failing = await rig.read(retrying(0, HOUR), NACK);
  await reaches(rig, { retrying: 2, unacknowledged: 0 });
  await failing.first(4);
  await failing.close();
  await rig.append(2, 3);
  const parking = await rig.read(retrying(0), NACK);
  await reaches(rig, { parked: 1 });
  await parking.close();
  await rig.api.delete(GROUP);
  expect(await rig.api.post('queues/%2F/work.g.dead-letter/redrive', {})).toEqual({ moved: 0, skipped: 1 });
  for (const name of ['work', 'work.g.dead-letter']) await rig.channel.deleteQueue(name);
  await until(async () => (await rig.api.get('vhosts/%2F')).stored_bytes === 0);
});

test("a retry goes to its partition's owner, and is shown while it is out", async () => {
  const rig = await withStream({ 'x-partitions': 2 });
  const once = (message, channel) => message.fields.redelivered || channel.nack(message);
  const readers = [await rig.read(retrying(0), once), await rig.read(retrying(0), once)];
  await rig.append(0, 10);
  for (const reader of readers) await reader.first(10);
  expect(readers.map(({ seen }) => new Set(seen.map(partitionOf)).size)).toEqual([1, 1]);
  expect((await rig.api.get('queues/%2F/work/unacked')).items).toHaveLength(10);
  await rig.channel.deleteQueue('work');
  for (const reader of readers) await reader.close();
  await until(async () => (await rig.api.get('vhosts/%2F')).stored_bytes === 0);
});

test('what cannot be parked is held and listed until it can', async () => {
  const rig = await withStream();
  const blocker = await openChannel(rig.broker);
  await blocker.channel.assertQueue('work.g.dead-letter', { exclusive: true });
  await rig.append(0, 1);
  await rig.read(retrying(0), NACK);
  await reaches(rig, { held: 1, parked: 0 });
  expect((await rig.api.get(`${GROUP}/pending`)).items).toMatchObject([{ state: 'held', payload: '0' }]);
  await blocker.connection.close();
  await reaches(rig, { held: 0, parked: 1 });
});

test('a reset drops the retries of its partition, so that none comes twice', async () => {
  const rig = await withStream({ 'x-partitions': 2 });
  await rig.append(0, 4);
  const failing = await rig.read(retrying(HOUR), NACK);
  await reaches(rig, { retrying: 4 });
  await failing.close();
  await rig.api.post(`${GROUP}/reset`, { offset: 'first', partition: 1 });
  expect(await rig.group()).toMatchObject({ retrying: 2 });
  expect(await (await rig.read(retrying(HOUR))).numbers(2)).toEqual([1, 3]);
});

test('one nack for more than fits in memory loses none to retention', async () => {
  const rig = await withStream({ 'x-max-length-bytes': 3_000_000 }, { memoryBudget: '1MiB' });
  await rig.append(0, 2900, undefined, 1000);
  const reader = await rig.read(retrying(HOUR), KEEP, 2900);
  await reader.first(2900);
  await reader.channel.cancel(reader.seen[0].fields.consumerTag);
  reader.channel.nackAll();
  await reader.channel.prefetch(1);
  await rig.publish('x'.repeat(2_900_000));
  await reaches(rig, { retrying: 2900, missed: 0 });
});

test('the runs of a set of offsets give the set back', () => {
  const stretches = fc.array(fc.tuple(fc.nat(700), fc.constantFrom(1, 2, 31, 32, 33, 300)), { maxLength: 8 });
  const property = fc.property(stretches, (stretches) => {
    const offsets = new Set(stretches.flatMap(([from, count]) => range(from, from + count)));
    const set = new PositionSet();
    for (const offset of offsets) set.add(offset);
    expect(set.runs()).toEqual(range(0, 1002).filter((n) => offsets.has(n) !== offsets.has(n - 1)));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
