// The routes and fields that tell why: concerns, the sources of settings, the routing graph and its tester.
import { expect, onTestFinished, test, vi } from 'vitest';
import { collect, KEEP, withQueue } from '../support/deliveries.js';
import { publishNumbered, range } from '../support/numbered.js';
import { FIRST, withStream } from '../support/streams.js';

const concernsOf = async ({ api }) =>
  Object.fromEntries((await api.get('queues?concerning=true')).map(({ name, concerns }) => [name, concerns]));

test('concerns tell dead letters from a missing consumer, and spare a waiting room', async () => {
  const rig = await withQueue({ 'x-dead-letter-exchange': 'amq.fanout', 'x-max-length': 2 });
  const { channel } = rig;
  await channel.assertQueue('failed');
  await channel.bindQueue('failed', 'amq.fanout', '');
  await channel.assertQueue('wait', {
    messageTtl: 600_000,
    deadLetterExchange: '',
    deadLetterRoutingKey: 'work',
  });
  expect(await concernsOf(rig)).toEqual({});
  for (const queue of ['work', 'work', 'failed', 'wait']) await rig.publish('m', {}, queue);
  expect(await concernsOf(rig)).toEqual({ work: ['full', 'no_consumer'], failed: ['dead_letters'] });
});

test('a dead-letter key decides which queues of a shared exchange keep dead letters', async () => {
  const rig = await withQueue({
    'x-dead-letter-exchange': 'shop',
    'x-dead-letter-routing-key': 'failed.work',
  });
  const { channel } = rig;
  await channel.assertExchange('shop', 'topic', { alternateExchange: 'amq.fanout' });
  for (const [queue, exchange] of [
    ['failed', 'shop'],
    ['orders', 'shop'],
    ['unmatched', 'amq.fanout'],
  ]) {
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, exchange, `${queue}.*`);
    await rig.publish('m', {}, queue);
  }
  expect(await concernsOf(rig)).toEqual({
    failed: ['dead_letters'],
    orders: ['no_consumer'],
    unmatched: ['no_consumer'],
  });
  await channel.unbindQueue('failed', 'shop', 'failed.*');
  expect(await concernsOf(rig)).toMatchObject({ failed: ['no_consumer'], unmatched: ['dead_letters'] });
});

test('a queue is growing only while it grows, and its head is old after a minute', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'Date', 'performance'] });
  onTestFinished(() => vi.useRealTimers());
  const rig = await withQueue();
  await rig.channel.prefetch(1);
  await collect(rig.channel, 'work', KEEP);
  await publishNumbered(rig.channel, 'work', range(0, 20));
  expect(await concernsOf(rig)).toEqual({});
  await vi.advanceTimersByTimeAsync(16_000);
  await publishNumbered(rig.channel, 'work', range(0, 20));
  expect(await concernsOf(rig)).toEqual({ work: ['growing'] });
  await vi.advanceTimersByTimeAsync(45_000);
  expect(await concernsOf(rig)).toEqual({ work: ['old_head'] });
});

test('a group is a concern when it is behind with no member, or a minute behind with one', async () => {
  vi.useFakeTimers({ toFake: ['Date', 'performance'] });
  onTestFinished(() => vi.useRealTimers());
  const rig = await withStream();
  const reader = await rig.read({ ...FIRST, 'x-consumer-group': 'g' }, KEEP);
  await rig.append(0, 1);
  expect(await concernsOf(rig)).toEqual({});
  vi.advanceTimersByTime(61_000);
  expect(await concernsOf(rig)).toEqual({ work: ['lagging_group'] });
  await reader.close();
  expect(await concernsOf(rig)).toEqual({ work: ['idle_group'] });
});

test('each setting names the offer that counts, and those that do not', async () => {
  const { api, figures } = await withQueue({
    'x-max-length': 10,
    'x-message-ttl': 9000,
    'x-overflow': 'drop-head',
  });
  const definition = { 'max-length': 20, 'message-ttl': 5000, overflow: 'reject-publish', 'ha-mode': 'all' };
  await api.put('policies/%2F/p', { pattern: '.', definition });
  await api.put('operator-policies/%2F/o', { pattern: '.', definition: { 'message-ttl': 1000 } });
  const { settings } = await figures();
  const told = settings.map(({ name, applied, overruled }) => [
    name,
    applied && `${applied.value} ${applied.source}`,
    overruled.length,
  ]);
  expect(told.sort()).toEqual([
    ['x-ha-mode', null, 1],
    ['x-max-length', '10 argument', 1],
    ['x-message-ttl', '1000 operator_policy', 2],
    ['x-overflow', 'drop-head argument', 1],
  ]);
});

test('the tester follows chains, alternates and delays as a publish does, and changes nothing', async () => {
  const { api, channel, figures } = await withQueue();
  await channel.assertExchange('late', 'x-delayed-message', {
    arguments: { 'x-delayed-type': 'topic', 'alternate-exchange': 'amq.fanout' },
  });
  await channel.assertQueue('other');
  await channel.bindExchange('amq.direct', 'late', 'a.*');
  await channel.bindExchange('late', 'amq.direct', 'a.b');
  await channel.bindQueue('work', 'amq.direct', 'a.b');
  await channel.bindQueue('other', 'amq.fanout', '');
  const trial = (key, headers = {}) =>
    api.get(
      `exchanges/%2F/late/route?${new URLSearchParams({ routing_key: key, properties: JSON.stringify({ headers }) })}`,
    );
  expect(await trial('a.b', { 'x-delay': 5000 })).toMatchObject({ queues: ['work'], delayed_by: ['late'] });
  expect(await trial('z')).toEqual({
    queues: ['other'],
    delayed_by: [],
    steps: [
      { from: 'exchange:late', to: ['exchange:amq.fanout'] },
      { from: 'exchange:amq.fanout', to: ['queue:other'] },
    ],
  });
  expect((await trial('z', { CC: ['a.b'] })).queues).toEqual(['work']);
  expect((await api.call('GET', 'exchanges/%2F/late/route?properties={')).status).toBe(400);
  expect([(await figures()).messages, (await api.get('exchanges/%2F/late')).message_stats]).toEqual([
    0,
    undefined,
  ]);
});

test('a large graph is cut, and a focus gives only the ways through one queue', async () => {
  const { api, channel } = await withQueue({ 'x-retry-delays': [1] });
  const names = range(0, 300).map((index) => `q${index}`);
  await api.post('definitions/%2F', {
    queues: names.map((name) => ({ name, durable: true })),
    bindings: names.map((destination) => ({ source: 'amq.topic', destination, destination_type: 'queue' })),
  });
  for (const key of ['a', 'b', 'c', 'd']) await channel.bindQueue('work', 'amq.topic', key);
  const whole = await api.get('vhosts/%2F/routing');
  expect([whole.nodes.length, whole.truncated]).toEqual([80, true]);
  expect(await api.get('vhosts/%2F/routing?queue=work')).toMatchObject({
    truncated: false,
    nodes: [{ name: 'work' }, { name: 'amq.topic' }, { name: 'work.dead-letter', missing: true }],
    edges: [{ how: 'parking' }, { how: 'binding', labels: ['a', 'b', 'c'], count: 4 }],
  });
});

test('unacked messages are read in pages, with who has them', async () => {
  const { api, channel, publish } = await withQueue();
  for (const body of 'abcd') await publish(body);
  await channel.get('work');
  const { seen, first } = await collect(channel, 'work', KEEP);
  await first(3);
  channel.ack(seen[0]);
  await channel.checkQueue('work');
  const page = await api.get('queues/%2F/work/unacked?count=2');
  const tag = seen[0].fields.consumerTag;
  expect(page.items).toMatchObject([
    { payload: 'a', consumer_tag: null },
    { payload: 'c', consumer_tag: tag },
  ]);
  expect(await api.get(`queues/%2F/work/unacked?after=${page.next}`)).toMatchObject({
    items: [{ payload: 'd' }],
    next: null,
  });
});
