import { describe, expect, test } from 'vitest';
import { openChannel, temporaryFolder, until } from '../support/broker.js';
import { collect, HOUR, KEEP, withQueue } from '../support/deliveries.js';
import { controlTime } from '../support/time.js';

const TO_DEAD = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' };
const failing = (channel) => collect(channel, 'work', (message) => channel.nack(message));
const countsOf = (seen) => seen.map(({ properties }) => properties.headers?.['x-delivery-count']);
const waitsOf = async ({ api }) =>
  (await api.get('queues/%2F/work/pending')).items.map(({ due_at }) =>
    Math.round((Date.parse(due_at) - Date.now()) / HOUR),
  );

describe('x-retry-delays', () => {
  test.each([[[100, 200]], ['100, 200']])('as %j waits for each delay, then dead-letters', async (delays) => {
    const { channel, publish } = await withQueue({ 'x-retry-delays': delays, ...TO_DEAD });
    await channel.assertQueue('dead');
    const [work, dead] = [await failing(channel), await collect(channel, 'dead')];
    await publish('x');
    await dead.first(1);
    const [first, second, third] = work.seen;
    expect(countsOf(work.seen)).toEqual([undefined, 1, 2]);
    expect(work.seen.map(({ fields }) => fields.redelivered)).toEqual([false, true, true]);
    expect(second.at - first.at).toBeGreaterThanOrEqual(100);
    expect(third.at - second.at).toBeGreaterThanOrEqual(200);
    expect(dead.seen[0].properties.headers['x-death']).toMatchObject([
      { reason: 'delivery_limit', queue: 'work' },
    ]);
  });

  test('does not hold up the queue, and a lost consumer uses up no retry', async () => {
    const rig = await withQueue({ 'x-retry-delays': [HOUR, 2 * HOUR] });
    await Promise.all([rig.publish('bad'), rig.publish('good')]);
    const lost = await openChannel(rig.broker);
    await (await collect(lost.channel, 'work', KEEP)).first(2);
    await lost.connection.close();
    await rig.channel.prefetch(1);
    const { first } = await collect(rig.channel, 'work', (message) =>
      message.text === 'bad' ? rig.channel.reject(message) : rig.channel.ack(message),
    );
    expect(await first(2)).toEqual(['bad', 'good']);
    expect(await waitsOf(rig)).toEqual([1]);
    expect(await rig.figures()).toMatchObject({ messages_retrying: 1, messages_ready: 0 });
  });

  test('parks in a durable queue, from which a redrive starts afresh, and counts survive a restart', async () => {
    const rig = await withQueue({ 'x-retry-delays': [0, 300] }, { dataDir: await temporaryFolder() });
    await rig.publish('x');
    for (const _ of [1, 2]) rig.channel.nack(await until(() => rig.channel.get('work')));
    await rig.channel.checkQueue('work');
    await rig.restart();
    const last = await until(() => rig.channel.get('work'));
    expect(countsOf([last])).toEqual([2]);
    rig.channel.nack(last);
    await rig.channel.checkQueue('work');
    await rig.restart();
    expect(await rig.figures('work.dead-letter')).toMatchObject({ durable: true, messages_ready: 1 });
    await rig.api.post('queues/%2F/work.dead-letter/redrive', {});
    expect(countsOf([await rig.channel.get('work')])).toEqual([undefined]);
  });

  test('holds what it cannot park while the vhost has no room for the queue', async () => {
    const { api, channel, publish, figures } = await withQueue({ 'x-retry-delays': [0] });
    await api.put('vhost-limits/%2F/max-queues', { value: 1 });
    await failing(channel);
    await publish('x');
    await until(async () => (await figures()).messages_held === 1);
    await api.delete('vhost-limits/%2F/max-queues');
    await until(async () => (await figures()).messages === 0);
    expect(await figures('work.dead-letter')).toMatchObject({ messages_ready: 1 });
  });

  test('parks out of reach of the policy that set the retries', async () => {
    const { api, channel, publish, figures } = await withQueue();
    await api.put('policies/%2F/retry', {
      pattern: '^work',
      definition: { 'retry-delays': [0], 'max-length': 1 },
    });
    await failing(channel);
    for (const count of [1, 2]) {
      await publish('x');
      await until(async () => (await api.call('GET', 'queues/%2F/work.dead-letter')).body.messages === count);
    }
    expect(await figures('work.dead-letter')).toMatchObject({ policy: null });
  });

  test('holds, and lists, what a queue that would not last stands in the way of', async () => {
    const { api, channel, publish, figures } = await withQueue({ 'x-retry-delays': [0] });
    await channel.assertQueue('work.dead-letter', { exclusive: true });
    await failing(channel);
    await publish('x');
    await until(async () => (await figures()).messages_held === 1);
    expect((await api.get('queues/%2F/work/pending')).items).toMatchObject([{ state: 'held', payload: 'x' }]);
  });

  test("takes an exclusive queue's parking queue away with its connection", async () => {
    const { api, broker } = await withQueue();
    const { channel, connection } = await openChannel(broker);
    const { queue } = await channel.assertQueue('', {
      exclusive: true,
      arguments: { 'x-retry-delays': [0] },
    });
    await collect(channel, queue, (message) => channel.nack(message));
    channel.sendToQueue(queue, Buffer.from('x'));
    await until(async () => (await api.get('queues')).length === 3);
    await connection.close();
    await until(async () => (await api.get('queues')).length === 1);
  });

  test('needs the right to make the parking queue', async () => {
    const { api, channel } = await withQueue();
    await api.put('permissions/%2F/guest', { configure: '^jobs$', write: '.*', read: '.*' });
    await expect(channel.assertQueue('jobs', { arguments: { 'x-retry-delays': [1] } })).rejects.toThrow(
      /403.*jobs.dead-letter/,
    );
  });

  test('counts waiting messages against reject-publish', async () => {
    const { channel, publish } = await withQueue({
      'x-retry-delays': [HOUR],
      'x-max-length': 1,
      'x-overflow': 'reject-publish',
    });
    await publish('x');
    channel.nack(await channel.get('work'));
    await channel.checkQueue('work');
    expect(await publish('y')).toBe(false);
  });

  test('can be redeclared in any form of the same list', async () => {
    const { api, channel } = await withQueue({ 'x-retry-delays': [5, 70_000] });
    for (const delays of [[5, 70_000], '5, 70000'])
      await api.put('queues/%2F/work', { durable: true, arguments: { 'x-retry-delays': delays } });
    await expect(channel.assertQueue('work', { arguments: { 'x-retry-delays': [5] } })).rejects.toThrow(
      "received '[5]' but current is '[5, 70000]'",
    );
  });

  test('lets the TTL run on while a message waits', async () => {
    const { channel, publish } = await withQueue({
      'x-retry-delays': [HOUR],
      'x-message-ttl': 500,
      ...TO_DEAD,
    });
    await channel.assertQueue('dead');
    const [work, dead] = [await failing(channel), await collect(channel, 'dead')];
    await publish('x');
    await dead.first(1);
    expect(work.seen).toHaveLength(1);
    expect(dead.seen[0].properties.headers['x-first-death-reason']).toBe('expired');
  });

  describe("and the queue's TTL", () => {
    const setTtl = ({ api }, ttl) =>
      api.put('policies/%2F/ttl', { pattern: '^work$', definition: { 'message-ttl': ttl } });
    const reaches = (rig, figures) => expect.poll(rig.figures, { timeout: 30_000 }).toMatchObject(figures);

    test.each([
      ['waits', 1200, 'messages_retrying'],
      ['is back from its wait', 0, 'messages_ready'],
    ])('a message that %s outlives a TTL that is taken away', async (_, wait, state) => {
      const rig = await withQueue({ 'x-retry-delays': [wait], ...TO_DEAD });
      await rig.channel.assertQueue('dead');
      await setTtl(rig, 1000);
      await rig.publish('x');
      rig.channel.nack(await rig.channel.get('work'));
      await reaches(rig, { [state]: 1 });
      await rig.api.delete('policies/%2F/ttl');
      await rig.publish('later', { expiration: 1300 });
      expect(await (await collect(rig.channel, 'dead')).first(1)).toEqual(['later']);
      expect(await (await collect(rig.channel)).first(1)).toEqual(['x']);
    });

    test.each([
      ['waits', HOUR, 'messages_retrying'],
      ['is back from its wait', 0, 'messages_ready'],
    ])(
      'a message that %s expires by its age under a new TTL, after a restart too',
      async (_, wait, state) => {
        const { pass } = controlTime();
        const rig = await withQueue({ 'x-retry-delays': [wait] }, { dataDir: await temporaryFolder() });
        await rig.publish('old');
        pass(600_000);
        await rig.publish('young');
        const [old, young] = [await rig.channel.get('work'), await rig.channel.get('work')];
        for (const message of [young, old]) {
          rig.channel.nack(message);
          await reaches(rig, { [state]: message === old ? 2 : 1 });
        }
        await setTtl(rig, HOUR);
        await rig.restart();
        await setTtl(rig, 300_000);
        await reaches(rig, { [state]: 1 });
        const { items } = await rig.api.get(`queues/%2F/work/${wait ? 'pending' : 'browse'}`);
        expect(items).toMatchObject([{ payload: 'young' }]);
      },
    );
  });

  test("lets a message's own TTL run on through several waits", async () => {
    const { pass } = controlTime();
    const { channel, publish, figures } = await withQueue({ 'x-retry-delays': [0, HOUR] });
    await publish('x', { expiration: 600_000 });
    channel.nack(await channel.get('work'));
    const again = await until(() => channel.get('work'));
    pass(599_900);
    channel.nack(again);
    await until(async () => (await figures()).messages === 0);
  });

  test('comes from a policy too', async () => {
    const rig = await withQueue();
    await rig.api.put('policies/%2F/retry', { pattern: '', definition: { 'retry-delays': [3 * HOUR] } });
    await rig.publish('x', { messageId: 'm' });
    rig.channel.nack(await rig.channel.get('work'));
    await rig.channel.checkQueue('work');
    expect(await waitsOf(rig)).toEqual([3]);
    expect(await rig.api.post('queues/%2F/work/cancel', { message_id: 'm' })).toEqual({ cancelled: 1 });
  });
});

describe("RabbitMQ 4.3's delayed retry", () => {
  test.each([
    ['all', [1, 1, 1]],
    ['failed', [0, 1, 1]],
    ['returned', [1, 0, 0]],
    ['disabled', [0, 0, 0]],
  ])('of type %s delays its kinds of return', async (type, expected) => {
    const rig = await withQueue({ 'x-delayed-retry-type': type, 'x-delayed-retry-min': HOUR });
    const delayed = [];
    for (const giveBack of ['nack', 'reject', 'close']) {
      await rig.publish('x');
      const { channel } = await openChannel(rig.broker);
      const message = await channel.get('work');
      if (giveBack !== 'close') channel[giveBack](message);
      await channel.close();
      delayed.push((await rig.figures()).messages_retrying);
      await rig.channel.purgeQueue('work');
    }
    expect(delayed).toEqual(expected);
  });

  test.each([
    ['delayed-retry-min', 0],
    ['delayed-retry-max', 1],
  ])('takes 0 for %s as an argument, and not in a policy', async (key, waiting) => {
    const rig = await withQueue({ 'x-delayed-retry-min': HOUR, [`x-${key}`]: 0 });
    await rig.publish('x');
    rig.channel.nack(await rig.channel.get('work'));
    await rig.channel.checkQueue('work');
    expect((await rig.figures()).messages_retrying ?? 0).toBe(waiting);
    const policy = { pattern: '', definition: { [key]: 0 } };
    expect((await rig.api.call('PUT', 'policies/%2F/zero', policy)).status).toBe(400);
  });

  test('waits min times the count, up to max', async () => {
    const waits = [];
    for (const returnsBefore of [0, 1, 5]) {
      const rig = await withQueue({
        'x-delayed-retry-type': 'failed',
        'x-delayed-retry-min': HOUR,
        'x-delayed-retry-max': 3 * HOUR,
      });
      await rig.publish('x');
      for (let left = returnsBefore; left > 0; left--) rig.channel.nack(await rig.channel.get('work'));
      rig.channel.reject(await rig.channel.get('work'));
      await rig.channel.checkQueue('work');
      waits.push(...(await waitsOf(rig)));
    }
    expect(waits).toEqual([1, 2, 3]);
  });
});

test.each([
  ['x-retry-delays', 'soon'],
  ['x-retry-delays', []],
  ['x-retry-delays', [5, -1]],
  ['x-retry-delays', [1.5]],
  ['x-retry-delays', '5,,6'],
  ['x-retry-delays', true],
  ['x-delayed-retry-type', 'some'],
  ['x-delayed-retry-min', -1],
  ['x-deliver-after', -1],
  ['x-deduplication-window', 0],
  ['x-group-header', ''],
  ['x-group-header', 5],
  ['x-dead-letter-strategy', 'twice'],
])('%s: %j is refused by name, as an argument and in a policy', async (name, value) => {
  const { channel, api } = await withQueue();
  const policy = await api.call('PUT', 'policies/%2F/bad', {
    pattern: '',
    definition: { [name.slice(2)]: value },
  });
  expect(policy).toMatchObject({ status: 400, text: expect.stringContaining(name) });
  await expect(channel.assertQueue('bad', { arguments: { [name]: value } })).rejects.toThrow(
    new RegExp(`406.*'${name}'`),
  );
});
