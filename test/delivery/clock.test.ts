import { cpSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { Clock } from '../../src/base/clock.js';
import { temporaryFolder, testBroker, until } from '../support/broker.js';
import { collect, HOUR, KEEP, withQueue } from '../support/deliveries.js';
import { apiAs } from '../support/http.js';
import { range } from '../support/numbered.js';
import { withStream } from '../support/streams.js';
import { controlTime } from '../support/time.js';

const MINUTE = 60_000;
const after = (ms) => ({ headers: { 'x-deliver-after': ms } });
const at = (time) => ({ headers: { 'x-deliver-at': time } });
const minutesUntil = (date) => Math.round((Date.parse(date) - Date.now()) / MINUTE) + 0;
const minutesLeft = async (api) =>
  (await api.get('queues/%2F/work/pending')).items.map(({ payload, due_at }) => [
    payload,
    minutesUntil(due_at),
  ]);

describe.each([
  ['forward', HOUR],
  ['back', -HOUR],
])('when the wall clock steps %s', (_, ms) => {
  test('short delays, retries and windows take their own time, beside an older timer', async () => {
    const { step } = controlTime();
    const rig = await withQueue({ 'x-retry-delays': [200], 'x-deduplication-window': 200 });
    await rig.publish('long', { ...after(10 * MINUTE), messageId: 'a' });
    await rig.publish('before', after(200));
    step(ms);
    const startedAt = Date.now();
    await rig.publish('after', after(300));
    const work = await collect(rig.channel, 'work', (message) =>
      message.text === 'after' && !message.fields.redelivered
        ? rig.channel.nack(message)
        : rig.channel.ack(message),
    );
    expect(await work.first(3)).toEqual(['before', 'after', 'after']);
    expect(work.seen[2].at - startedAt).toBeGreaterThanOrEqual(495);
    await rig.publish('again', { messageId: 'a' });
    expect((await work.first(4))[3]).toBe('again');
    expect(await minutesLeft(rig.api)).toEqual([['long', 10]]);
  });

  test('nothing expires or is forgotten early', async () => {
    const { step } = controlTime();
    const limits = {
      'x-message-ttl': MINUTE,
      'x-deduplication-window': MINUTE,
    };
    const rig = await withQueue(limits);
    await rig.channel.assertQueue('log', { arguments: { 'x-queue-type': 'stream', 'x-max-age': '1m' } });
    await rig.publish('old', {}, 'log');
    await rig.publish('old', { messageId: 'a' });
    step(ms);
    await rig.publish('repeat', { messageId: 'a' });
    await rig.publish('new', {}, 'log');
    await rig.publish('brief', { expiration: 50 });
    await until(async () => (await rig.figures()).messages < 2);
    expect(
      (await rig.api.get('queues/%2F/work/browse')).items.map(({ payload, enqueued_at }) => [
        payload,
        minutesUntil(enqueued_at),
      ]),
    ).toEqual([['old', 0]]);
    expect(await rig.figures('log')).toMatchObject({ messages: 2 });
  });

  test('a consumer timeout, a rate limit and x-expires that are running come to their ends', async () => {
    const { step } = controlTime();
    const rig = await withQueue({ 'x-consumer-timeout': 200 });
    await rig.channel.assertQueue('unused', { arguments: { 'x-expires': 1000 } });
    await rig.api.put('vhost-limits/%2F/max-publish-rate', { value: 10 });
    await rig.publish('x');
    const cancelled = new Promise((resolve) => {
      void rig.channel.consume('work', (message) => (message ? step(ms) : resolve(true)));
    });
    await cancelled;
    await Promise.all(range(0, 15).map((n) => rig.publish(n)));
    await until(async () => (await rig.api.get('queues')).length === 1);
  });

  test('stored times are right after a crash and after a clean restart', async () => {
    const { step } = controlTime();
    const [dataDir, copy] = [await temporaryFolder(), await temporaryFolder()];
    const rig = await withQueue({}, { dataDir });
    await rig.publish('ttl', { expiration: MINUTE });
    await rig.publish('before', after(10 * MINUTE));
    await rig.publish('date', at(Date.now() + 5 * HOUR));
    step(ms);
    await rig.publish('after', after(20 * MINUTE));
    cpSync(dataDir, copy, { recursive: true });
    await rig.restart();
    for (const api of [rig.api, apiAs(await testBroker({ dataDir: copy }))]) {
      expect(await minutesLeft(api)).toEqual([
        ['before', 10],
        ['after', 20],
        ['date', 300 - ms / MINUTE],
      ]);
      expect(
        await api.post('queues/%2F/work/get', { count: 1, ackmode: 'ack_requeue_true', encoding: 'auto' }),
      ).toMatchObject([{ payload: 'ttl' }]);
    }
  });

  test("a stream's reader starts at a time of the clock as it is now", async () => {
    const { step, pass } = controlTime();
    const rig = await withStream();
    await rig.append(0, 1);
    pass(10 * MINUTE);
    step(ms);
    await rig.append(1, 2);
    for (const offset of ['5m', new Date(Date.now() - 5 * MINUTE).toISOString()])
      expect(await (await rig.read({ 'x-stream-offset': offset }, KEEP)).numbers(1)).toEqual([1]);
  });
});

test('x-deliver-at follows the wall clock of an idle broker, and a longer wait still holds', async () => {
  const { step } = controlTime();
  const rig = await withQueue();
  const work = await collect(rig.channel);
  const time = Date.now() + 30 * MINUTE;
  await rig.publish('both', { headers: { 'x-deliver-at': time, 'x-deliver-after': 10 * MINUTE } });
  await rig.publish('date', at(time));
  step(HOUR);
  expect(await work.first(1)).toEqual(['date']);
  expect(await minutesLeft(rig.api)).toEqual([['both', 10]]);

  await rig.publish('soon', at(Date.now() + 1000));
  step(-HOUR);
  await rig.publish('marker', after(1100));
  expect(await work.first(2)).toEqual(['date', 'marker']);
  expect(await minutesLeft(rig.api)).toContainEqual(['soon', 60]);
});

test('the time of a stopped broker counts, and a step back meanwhile adds nothing to a wait', async () => {
  const { step, pass } = controlTime();
  const dataDir = await temporaryFolder();
  const rig = await withQueue({}, { dataDir });
  await rig.publish('x', after(10 * MINUTE));
  for (const whileStopped of [() => pass(4 * MINUTE), () => step(-HOUR)]) {
    await rig.broker.close();
    whileStopped();
    await rig.restart();
    expect(await minutesLeft(rig.api)).toEqual([['x', 6]]);
  }
});

test('a pause between reading the two system clocks is no step', async () => {
  let [time, pause] = [1_000_000, 0];
  const wall = () => {
    const before = time;
    time += pause;
    pause = 0;
    return before;
  };
  const clock = new Clock({ wall, monotonic: () => time });
  pause = 500;
  expect([clock.now(), clock.skew]).toEqual([1_000_500, 0]);
});
