import { describe, expect, test } from 'vitest';
import { openChannel, temporaryFolder, until } from '../support/broker.js';
import { collect, HOUR, withQueue } from '../support/deliveries.js';
import { range } from '../support/numbered.js';
import { controlTime } from '../support/time.js';
import { commit, selectTransaction } from '../support/transactions.js';

const delayedBy = (ms, more = {}) => ({ headers: { 'x-deliver-after': ms }, ...more });
const at = (time, more = {}) => ({ headers: { 'x-deliver-at': time }, ...more });

describe('a delayed message', () => {
  test('comes in due order and never early, while others pass it', async () => {
    const { channel, publish, figures } = await withQueue();
    const start = Date.now() + 500;
    const offsets = [200, 0, 100, 100, 50];
    await Promise.all([
      ...offsets.map((offset, index) => publish(index, at(start + offset))),
      publish('far', delayedBy(10 * 365 * 24 * HOUR)),
      publish('past', at(1)),
    ]);
    const { seen, first } = await collect(channel);
    expect((await first(6)).filter((text) => text !== 'past')).toEqual(['1', '4', '2', '3', '0']);
    for (const { text, at, fields } of seen.filter(({ text }) => text !== 'past')) {
      expect(at).toBeGreaterThanOrEqual(start + offsets[text]);
      expect(fields.redelivered).toBe(false);
    }
    expect(await figures()).toMatchObject({ messages_delayed: 1, messages_ready: 0 });
  });

  test('takes an AMQP timestamp, and digits as text', async () => {
    const { publish, api } = await withQueue();
    await publish('a', at({ '!': 'timestamp', value: 4_000_000_000 }));
    await publish('b', at('4000000001000'));
    const { items } = await api.get('queues/%2F/work/pending');
    expect(items.map(({ due_at }) => Date.parse(due_at))).toEqual([4e12, 4e12 + 1000]);
  });

  test.each([
    [delayedBy(-1), /x-deliver-after.*negative/],
    [delayedBy('soon'), /x-deliver-after.*'soon' is not a number/],
    [at(true), /x-deliver-at.*is not a number/],
    [at({ '!': 'timestamp', value: Date.now() }), /x-deliver-at.*a timestamp is in seconds/],
  ])('with a bad time is a 406 that names the header', async (properties, reason) => {
    const { channel, publish } = await withQueue();
    const failure = new Promise((resolve) => channel.on('error', resolve));
    expect(await publish('x', properties)).toBe(false);
    expect(await failure).toMatchObject({ code: 406, message: expect.stringMatching(reason) });
  });

  test('starts its TTL when it falls due, and is not delayed again as a dead letter', async () => {
    const { channel, publish } = await withQueue({
      'x-dead-letter-exchange': '',
      'x-dead-letter-routing-key': 'dead',
    });
    await channel.assertQueue('dead');
    const { seen, first } = await collect(channel, 'dead');
    const start = Date.now();
    await publish('x', delayedBy(300, { expiration: '200' }));
    await first(1);
    expect(seen[0].at).toBeGreaterThanOrEqual(start + 500);
    expect(seen[0].properties.headers['x-first-death-reason']).toBe('expired');
  });

  test('is not delayed again when it is dead-lettered or moved', async () => {
    const rig = await withQueue({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' });
    await rig.channel.assertQueue('dead');
    await collect(rig.channel, 'work', (message) => rig.channel.reject(message, false));
    await rig.publish('x', delayedBy(50));
    await until(async () => (await rig.figures('dead')).messages === 1);
    await rig.channel.assertQueue('moved');
    await rig.api.post('queues/%2F/dead/move', { destination: 'moved' });
    const metrics = (await rig.api.call('GET', '/metrics')).text;
    expect(metrics.match(/^leveret_queue_messages_delayed.*/gm)).toEqual([
      'leveret_queue_messages_delayed{vhost="/",queue="work"} 0',
    ]);
    expect(await rig.figures('moved')).toMatchObject({ messages_ready: 1 });
  });

  test('survives a restart if it is persistent', async () => {
    const rig = await withQueue({}, { dataDir: await temporaryFolder() });
    await rig.publish('later', delayedBy(HOUR));
    await rig.publish('transient', delayedBy(HOUR, { persistent: false }));
    await rig.publish('soon', delayedBy(300));
    await rig.restart();
    expect(await (await collect(rig.channel)).first(1)).toEqual(['soon']);
    expect(await rig.figures()).toMatchObject({ messages_delayed: 1 });
  });

  test('counts against reject-publish, and goes with a purge', async () => {
    const { channel, publish, figures } = await withQueue({
      'x-max-length': 2,
      'x-overflow': 'reject-publish',
    });
    expect(await Promise.all(range(0, 3).map((n) => publish(n, delayedBy(HOUR))))).toEqual([
      true,
      true,
      false,
    ]);
    expect(await figures()).toMatchObject({ messages: 2, message_bytes: 2, message_bytes_unacknowledged: 0 });
    expect(await channel.purgeQueue('work')).toEqual({ messageCount: 2 });
    expect(await publish('x', delayedBy(HOUR))).toBe(true);
    await expect(channel.deleteQueue('work', { ifEmpty: true })).rejects.toThrow(/not empty/);
  });
});

test('x-deliver-after on a queue, or its policy, delays all its messages', async () => {
  const { channel, publish, api, figures } = await withQueue({ 'x-deliver-after': 200 });
  await channel.assertQueue('other');
  await api.put('policies/%2F/later', { pattern: '', definition: { 'deliver-after': HOUR } });
  const { seen, first } = await collect(channel);
  const start = Date.now();
  await Promise.all([publish('a'), publish('b', delayedBy(1)), publish('c', {}, 'other')]);
  expect(await first(2)).toEqual(['a', 'b']);
  expect(seen[0].at).toBeGreaterThanOrEqual(start + 200);
  expect(await figures('other')).toMatchObject({ messages_delayed: 1 });
});

test('pending messages are listed page by page and cancelled by id, also past the memory budget', async () => {
  const rig = await withQueue({}, { dataDir: await temporaryFolder(), memoryBudget: '4MiB' });
  const start = Date.now() + HOUR;
  const dueOf = (n) => start + ((n * 7919) % 3000) * 1000;
  const idOf = (n) => (n % 10 === 0 ? 'common' : `id-${n}`);
  await Promise.all(
    range(0, 3000).map((n) => rig.publish(`${n} `.padEnd(2000), at(dueOf(n), { messageId: idOf(n) }))),
  );
  const cancel = async (message_id) =>
    (await rig.api.post('queues/%2F/work/cancel', { message_id })).cancelled;
  expect([await cancel('id-17'), await cancel('id-17'), await cancel('common')]).toEqual([1, 0, 300]);
  await rig.restart();
  expect(await cancel('id-18')).toBe(1);

  const listed = [];
  for (let query = ''; query !== '&after=null'; ) {
    const { items, next } = await rig.api.get(`queues/%2F/work/pending?count=500&truncate=5${query}`);
    listed.push(...items.map(({ payload }) => Number(payload)));
    query = `&after=${next}`;
  }
  const left = range(0, 3000).filter((n) => n % 10 > 0 && n !== 17 && n !== 18);
  expect(listed).toEqual(left.sort((a, b) => dueOf(a) - dueOf(b)));
});

describe('an x-delayed-message exchange', () => {
  const declare = (channel, type = 'topic') =>
    channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': type } });
  const send = (channel, key, delay, more = {}) => {
    channel.publish('later', key, Buffer.from(key), { headers: { 'x-delay': delay }, ...more });
    return channel.waitForConfirms();
  };

  test('routes by the bindings at due time, and negates x-delay', async () => {
    const { channel, api } = await withQueue();
    await declare(channel);
    await api.put('queues/%2F/unbound', {});
    const start = Date.now();
    await send(channel, 'a.slow', 1000);
    await send(channel, 'b.elsewhere', 1000);
    await channel.bindQueue('work', 'later', 'a.*');
    await send(channel, 'a.now', undefined);
    const { seen, first } = await collect(channel);
    expect(await first(2)).toEqual(['a.now', 'a.slow']);
    expect(seen[1].at).toBeGreaterThanOrEqual(start + 1000);
    expect(seen[1]).toMatchObject({
      fields: { exchange: 'later' },
      properties: { headers: { 'x-delay': -1000 } },
    });
    expect((await api.get('queues')).map(({ name }) => name)).toEqual(['unbound', 'work']);
  });

  test('keeps its messages through a restart, lists and cancels them, and drops them when deleted', async () => {
    const rig = await withQueue({}, { dataDir: await temporaryFolder() });
    await declare(rig.channel, 'fanout');
    await rig.channel.bindQueue('work', 'later', '');
    await send(rig.channel, 'far', HOUR, { messageId: 'far' });
    await send(rig.channel, 'farther', 2 * HOUR);
    await send(rig.channel, 'soon', 300);
    await rig.restart();
    expect(await (await collect(rig.channel)).first(1)).toEqual(['soon']);
    expect(await rig.api.post('exchanges/%2F/later/cancel', { message_id: 'far' })).toEqual({ cancelled: 1 });
    expect((await rig.api.get('exchanges/%2F/later/pending')).items).toMatchObject([{ payload: 'farther' }]);
    expect(await rig.api.get('exchanges/%2F/later')).toMatchObject({ messages_delayed: 1 });
    await rig.channel.deleteExchange('later');
    await until(async () => (await rig.api.get('vhosts/%2F')).stored_bytes === 0);
  });

  test('routes by BCC too, and shows it to nobody', async () => {
    const { api, channel } = await withQueue();
    await declare(channel, 'direct');
    await channel.bindQueue('work', 'later', 'blind');
    for (const delay of [HOUR, 1])
      await send(channel, 'open', 0, { headers: { 'x-delay': delay, BCC: ['blind'] } });
    const { seen, first } = await collect(channel);
    await first(1);
    expect(seen[0].properties.headers).toEqual({ 'x-delay': -1 });
    expect(JSON.stringify(await api.get('exchanges/%2F/later/pending'))).not.toContain('blind');
  });

  test('brings a dead letter back to a deduplicating queue', async () => {
    const { channel, publish } = await withQueue({
      'x-deduplication-window': HOUR,
      'x-dead-letter-exchange': 'later',
    });
    await declare(channel, 'fanout');
    await channel.bindQueue('work', 'later', '');
    await publish('x', { messageId: 'm', headers: { 'x-delay': 1 } });
    channel.reject(await channel.get('work'), false);
    expect(await (await collect(channel)).first(1)).toEqual(['x']);
  });

  test("takes a transaction's message although it was declared anew meanwhile", async () => {
    const { api, channel, connection } = await withQueue();
    const transactional = await connection.createChannel();
    await declare(channel);
    await selectTransaction(transactional);
    transactional.publish('later', '', Buffer.from('x'), { headers: { 'x-delay': HOUR } });
    await transactional.checkQueue('work');
    await channel.deleteExchange('later');
    await declare(channel);
    await commit(transactional);
    expect(await api.get('exchanges/%2F/later')).toMatchObject({ messages_delayed: 1 });
  });

  test('of topics keeps to topic permissions', async () => {
    const { api, channel } = await withQueue();
    await declare(channel);
    await api.put('topic-permissions/%2F/guest', { exchange: 'later', write: '^a', read: '' });
    const failure = new Promise((resolve) => channel.on('error', resolve));
    await send(channel, 'a', HOUR);
    await send(channel, 'b', HOUR).catch(() => {});
    expect(await failure).toMatchObject({ code: 403 });
  });

  test('refuses a bad inner type and a bad delay', async () => {
    const { broker, channel } = await withQueue();
    for (const type of ['nonsense', 'x-delayed-message', 7])
      await expect(declare((await openChannel(broker)).channel, type)).rejects.toThrow(/406.*x-delayed-type/);
    await declare(channel);
    const failure = new Promise((resolve) => channel.on('error', resolve));
    await send(channel, 'a', 'soon').catch(() => {});
    expect(await failure).toMatchObject({ code: 406, message: expect.stringContaining('x-delay') });
  });
});

test("a change of the queue's delay reaches the messages that wait, and leaves their own delays", async () => {
  const rig = await withQueue({}, { dataDir: await temporaryFolder() });
  const setDelay = (ms) =>
    rig.api.put('policies/%2F/later', { pattern: '', definition: { 'deliver-after': ms } });
  const hoursLeft = async () =>
    (await rig.api.get('queues/%2F/work/pending')).items.map(({ payload, due_at }) => [
      payload,
      Math.round((Date.parse(due_at) - Date.now()) / HOUR),
    ]);
  await setDelay(5 * HOUR);
  await rig.publish('plain');
  await rig.publish('own', { headers: { 'x-deliver-after': 2 * HOUR } });
  await setDelay(7 * HOUR);
  await rig.restart();
  expect(await hoursLeft()).toEqual([
    ['plain', 7],
    ['own', 7],
  ]);
  await rig.api.delete('policies/%2F/later');
  expect(await (await collect(rig.channel)).first(1)).toEqual(['plain']);
  await expect.poll(hoursLeft).toEqual([['own', 2]]);
});

describe('a queue that would be deleted as unused', () => {
  const exists = async ({ api }, name = 'work') =>
    (await api.call('GET', `queues/%2F/${name}`)).status === 200;
  const later = (ms) => ({ headers: { 'x-deliver-after': ms } });

  test('stays for its delayed messages, collects no others meanwhile, and goes once they are cancelled', async () => {
    const rig = await withQueue();
    await rig.publish('x', { ...later(HOUR), messageId: 'm' });
    await rig.publish('ready');
    await rig.api.put('policies/%2F/brief', { pattern: '', definition: { expires: 50 } });
    await expect
      .poll(rig.figures, { timeout: 30_000 })
      .toMatchObject({ messages_delayed: 1, messages_ready: 0 });
    await rig.api.post('queues/%2F/work/cancel', { message_id: 'm' });
    await until(async () => !(await exists(rig)));
  });

  test('is not kept by messages that are delayed after its time', async () => {
    const { pass } = controlTime();
    const rig = await withQueue();
    await rig.publish('x', later(HOUR));
    await rig.publish('ready');
    await rig.api.put('policies/%2F/brief', { pattern: '', definition: { expires: 50 } });
    await until(async () => (await rig.figures()).messages_ready === 0);
    await rig.publish('y', later(5 * HOUR));
    pass(2 * HOUR);
    await until(async () => !(await exists(rig)));
  });

  test('as auto-delete keeps a delayed message for the next consumer, and goes with that one', async () => {
    const rig = await withQueue();
    await rig.channel.assertQueue('auto', { autoDelete: true });
    const { consumerTag } = await rig.channel.consume('auto', () => {});
    await rig.publish('x', later(1000), 'auto');
    await rig.channel.cancel(consumerTag);
    await until(async () => (await rig.figures('auto')).messages_ready === 1);
    const next = await collect(rig.channel, 'auto');
    await next.first(1);
    await rig.channel.cancel(next.seen[0].fields.consumerTag);
    expect(await exists(rig, 'auto')).toBe(false);
  });
});

test('an auto-delete delayed exchange keeps its messages when its last binding goes', async () => {
  const { channel } = await withQueue();
  await channel.assertExchange('later', 'x-delayed-message', {
    autoDelete: true,
    arguments: { 'x-delayed-type': 'fanout' },
  });
  await channel.bindQueue('work', 'later', '');
  channel.publish('later', '', Buffer.from('x'), { headers: { 'x-delay': HOUR } });
  await channel.unbindQueue('work', 'later', '');
  await expect(channel.checkExchange('later')).resolves.toBeDefined();
});
