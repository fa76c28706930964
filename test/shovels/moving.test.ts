import { expect, test } from 'vitest';
import { Connection } from '../../src/client/connection.js';
import { encodeAddress } from '../../src/message/content.js';
import { openChannel, temporaryFolder, testBroker, until } from '../support/broker.js';
import { ALL, apiAs } from '../support/http.js';
import { consumeNumbered, numberedBody, publishNumbered, range } from '../support/numbered.js';
import { HOST } from '../support/processes.js';
import { drain, reachesDepth, shovelsOf, sorted } from '../support/shovels.js';
import { holdWrites } from '../support/slow-disk.js';

const A_TO_B = { 'src-queue': 'a', 'dest-queue': 'b' };

async function setUp(backlog = 0, options = {}) {
  const broker = await testBroker();
  const { channel } = await openChannel(broker);
  await channel.assertQueue('a');
  await publishNumbered(channel, 'a', range(0, backlog), options);
  return { broker, channel, api: apiAs(broker), shovels: shovelsOf(broker) };
}

test.each(['on-confirm', 'on-publish', 'no-ack'])(
  '%s moves a backlog to another broker, in order',
  async (mode) => {
    const { channel, shovels, api } = await setUp(3000);
    const far = await testBroker();
    await shovels.put('s', {
      ...A_TO_B,
      'dest-uri': far.url,
      'ack-mode': mode,
      'dest-queue-args': { 'x-max-priority': 3 },
    });
    await shovels.reaches('s', {
      state: 'running',
      forwarded: 3000,
      pending: 0,
      dest_uri: `amqp://127.0.0.1:${far.amqpPort}`,
    });
    expect(await apiAs(far).get('queues/%2F/b')).toMatchObject({
      durable: true,
      arguments: { 'x-max-priority': 3 },
    });
    expect(await drain((await openChannel(far)).channel, 'b')).toEqual(range(0, 3000));
    await shovels.delete('s');
    await until(async () => (await api.get('connections')).length === 1);
    expect(await drain(channel, 'a')).toEqual([]);
  },
);

test('every property arrives with its exact bytes, with or without headers of the shovel', async () => {
  const { broker, channel, shovels } = await setUp();
  const typed = (type, value) => ({ '!': type, value });
  const headers = {
    long: typed('long', 1),
    huge: typed('long', 2n ** 60n + 1n),
    short: typed('short', 2),
    float: typed('float', 1),
    double: typed('double', 3),
    time: typed('timestamp', 5),
    bytes: Buffer.of(0xff),
    nested: [{ inner: typed('int', 7) }, null],
  };
  const options = { headers, correlationId: 'c', timestamp: 9, priority: 2, persistent: true };
  for (const queue of ['original', 'b', 'c', 'd']) await channel.assertQueue(queue);
  for (const queue of ['original', 'a', 'c']) channel.sendToQueue(queue, Buffer.alloc(0), options);
  await shovels.put('plain', A_TO_B);
  await shovels.put('stamped', { 'src-queue': 'c', 'dest-queue': 'd', 'dest-add-timestamp-header': true });
  await Promise.all(['plain', 'stamped'].map((name) => shovels.reaches(name, { forwarded: 1 })));

  const reader = await openChannel(broker);
  const wire = [];
  reader.connection.connection.stream.on('data', (bytes) => wire.push(bytes));
  const propertiesIn = async (queue) => {
    wire.length = 0;
    await reader.channel.get(queue);
    const bytes = Buffer.concat(wire);
    return bytes.subarray(bytes.readUInt32BE(3) + 8 + 7 + 12, -1);
  };
  const original = await propertiesIn('original');
  expect(await propertiesIn('b')).toEqual(original);
  const fields = original.subarray(6, 6 + original.readUInt32BE(2));
  expect((await propertiesIn('d')).subarray(6, 6 + fields.length)).toEqual(fields);
});

test('bodies larger than a frame pass, and only so many bytes are taken while the destination is stuck', async () => {
  const { channel, shovels, api } = await setUp();
  await publishNumbered(channel, 'a', range(0, 40), {}, 1 << 20);
  await channel.assertQueue('b', { maxLength: 0, overflow: 'reject-publish' });
  await shovels.put('s', A_TO_B);
  await shovels.reaches('s', { blocked_status: 'blocked', pending: 16 });
  expect((await api.get('queues/%2F/a')).messages_ready).toBeGreaterThan(10);
  await channel.deleteQueue('b');
  await shovels.reaches('s', { forwarded: 40, failures: 0 });
  expect(await drain(channel, 'b')).toEqual(range(0, 40));
});

test('the source is acked only after the confirm', async () => {
  const { channel, shovels, api } = await setUp();
  await channel.assertQueue('transient', { durable: false });
  await shovels.put('s', { 'src-queue': 'transient', 'dest-queue': 'b' });
  await shovels.reaches('s', { state: 'running' });
  const disk = holdWrites();
  channel.sendToQueue('transient', numberedBody(1), { persistent: true });
  await shovels.reaches('s', { pending: 1 });
  await until(() => disk.writes.length > 0);
  expect(await shovels.status('s')).toMatchObject({ pending: 1, forwarded: 0 });
  expect(await api.get('queues/%2F/transient')).toMatchObject({ messages_unacknowledged: 1 });
  disk.release();
  await expect.poll(() => api.get('queues/%2F/transient')).toMatchObject({ messages: 0 });
});

test('a missing exchange is waited for, and so is a queue that is said to be declared', async () => {
  const { channel, shovels } = await setUp(5);
  await shovels.put('s', { 'src-queue': 'a', 'dest-exchange': 'x', 'dest-exchange-key': 'k' });
  await shovels.put('t', { 'src-queue': 'b', 'src-predeclared': true, 'dest-queue': 'c' });
  await shovels.reaches('s', {
    state: 'terminated',
    reason: expect.stringMatching(/^destination .*no exchange 'x'/),
  });
  await shovels.reaches('t', {
    state: 'terminated',
    reason: expect.stringMatching(/^source .*no queue 'b'/),
  });
  await channel.assertQueue('b');
  await channel.assertExchange('x', 'direct');
  await channel.bindQueue('b', 'x', 'k');
  await shovels.reaches('t', { forwarded: 5 });
  expect(sorted(await drain(channel, 'c'))).toEqual(range(0, 5));
});

test("an exchange's messages are collected while the destination is away, in a queue that goes with the shovel", async () => {
  const { channel, shovels, api } = await setUp();
  const value = { 'src-exchange': 'amq.topic', 'src-exchange-key': 'eu.#', 'dest-exchange': 'later' };
  await shovels.put('s', value);
  await shovels.reaches('s', { state: 'terminated' });
  for (const key of ['eu.1', 'us.1']) channel.publish('amq.topic', key, Buffer.from(key));
  await channel.waitForConfirms();
  await channel.bindQueue('a', 'amq.fanout', '');
  await shovels.put('s', {
    ...value,
    'dest-exchange': 'amq.fanout',
    'add-forward-headers': true,
    'publish-properties': { delivery_mode: 2, app_id: 'mover', timestamp: 7 },
  });
  await shovels.reaches('s', { forwarded: 1, pending: 0 });
  expect(await channel.get('a')).toMatchObject({
    fields: { routingKey: 'eu.1', messageCount: 0 },
    properties: {
      deliveryMode: 2,
      appId: 'mover',
      timestamp: 7,
      headers: { 'x-shovelled': [{ 'shovel-name': 's', 'src-exchange-key': 'eu.#' }] },
    },
  });
  await shovels.delete('s');
  await expect.poll(() => api.get('queues?columns=name')).toEqual([{ name: 'a' }]);
});

/** A shovel that has collected the message 1 under the key `old`, and cannot deliver it. */
async function withCollected() {
  const rig = await setUp();
  const publish = (number, key) => {
    rig.channel.publish('amq.topic', key, numberedBody(number));
    return rig.channel.waitForConfirms();
  };
  await rig.shovels.put('s', {
    'src-exchange': 'amq.topic',
    'src-exchange-key': 'old',
    'dest-exchange': 'none',
  });
  await rig.shovels.reaches('s', { state: 'terminated' });
  await publish(1, 'old');
  return { ...rig, publish };
}

test('edits of the exchange and key keep what was collected, and end the old binding', async () => {
  const { channel, shovels, publish } = await withCollected();
  await shovels.put('s', { 'src-exchange': 'typo', 'dest-queue': 'b' });
  await shovels.reaches('s', { reason: expect.stringContaining("no exchange 'typo'") });
  await shovels.put('s', { 'src-exchange': 'amq.topic', 'src-exchange-key': 'new', 'dest-queue': 'b' });
  await shovels.reaches('s', { state: 'running' });
  await publish(2, 'old');
  await publish(3, 'new');
  await until(async () => (await channel.checkQueue('b')).messageCount > 1);
  expect(await drain(channel, 'b')).toEqual([1, 3]);
});

test('a shovel that is deleted and made again at once starts with nothing of the old one', async () => {
  const { channel, shovels, api, publish } = await withCollected();
  const definition = { 'src-exchange': 'amq.topic', 'src-exchange-key': 'new', 'dest-queue': 'b' };
  const { name } = (await api.get('queues')).find(({ name }) => name.startsWith('shovel.s.'));
  await api.delete('parameters/shovel/%2F/s');
  await shovels.put('s', definition);
  await shovels.reaches('s', { state: 'running' });
  await publish(2, 'old');
  await publish(3, 'new');
  await until(async () => (await channel.checkQueue('b')).messageCount > 0);
  expect(await drain(channel, 'b')).toEqual([3]);
  expect((await api.get('queues')).map((queue) => queue.name)).not.toContain(name);
});

test('an edit to another source moves what was collected, and deletes its queue', async () => {
  const { channel, shovels, api } = await withCollected();
  await shovels.put('s', A_TO_B);
  await expect.poll(() => api.get('queues?columns=name')).toEqual([{ name: 'a' }, { name: 'b' }]);
  expect(await drain(channel, 'b')).toEqual([1]);
});

test.each(['another broker', 'the same broker'])(
  'an edit to another address, which leads to %s, loses nothing that was collected',
  async (which) => {
    const { broker, channel, shovels, api, publish } = await withCollected();
    const other = which === 'another broker' ? await testBroker() : broker;
    const value = { 'src-uri': other.url, 'src-exchange': 'amq.topic', 'src-exchange-key': 'old' };
    await shovels.put('s', { ...value, 'dest-queue': 'b' });
    await shovels.reaches('s', { state: 'running', forwarded: 1 });
    const hasQueue = async () => (await api.get('queues')).some(({ name }) => name.startsWith('shovel.s.'));
    await until(async () => (await api.get('connections')).length === (other === broker ? 3 : 2));
    await expect.poll(hasQueue).toBe(other === broker);
    await publish(2, 'old');
    (await openChannel(other)).channel.publish('amq.topic', 'old', numberedBody(3));
    await reachesDepth(channel, 'b', other === broker ? 3 : 2);
    expect(await shovels.status('s')).toMatchObject({ failures: 0 });
  },
);

test('a CC header does not route a message again once the shovel has replaced its key', async () => {
  const { channel, shovels } = await setUp();
  await channel.assertQueue('copy');
  await publishNumbered(channel, 'a', [1], { CC: ['copy', 'a'] });
  await shovels.put('s', A_TO_B);
  await shovels.reaches('s', { forwarded: 1, pending: 0 });
  expect((await channel.get('b')).properties.headers).toEqual({ 'x-shovelled-cc': ['copy', 'a'] });
  expect(await drain(channel, 'copy')).toEqual([1]);
});

test('dead letters that a shovel takes back to a deduplicating queue arrive there', async () => {
  const { channel, shovels } = await setUp();
  await channel.assertQueue('b', {
    deadLetterExchange: '',
    deadLetterRoutingKey: 'a',
    arguments: { 'x-deduplication-window': 600_000 },
  });
  await publishNumbered(channel, 'b', range(0, 10), (number) => ({ messageId: `${number}` }));
  for (const { message } of await consumeNumbered(channel, 'b', 10, () => false))
    channel.reject(message, false);
  await reachesDepth(channel, 'a', 10);
  await shovels.put('s', { ...A_TO_B, 'src-delete-after': 'queue-length' });
  await shovels.isGone('s');
  expect(await drain(channel, 'b')).toEqual(range(0, 10));
});

test("a destination that fails again and again does not use up the source's delivery limit", async () => {
  const { channel, shovels } = await setUp();
  const far = await testBroker();
  await apiAs(far).put('permissions/%2F/guest', { ...ALL, write: '' });
  await channel.assertQueue('limited', { arguments: { 'x-queue-type': 'quorum', 'x-delivery-limit': 1 } });
  await publishNumbered(channel, 'limited', range(0, 20));
  await shovels.put('s', {
    'src-queue': 'limited',
    'dest-uri': far.url,
    'dest-queue': 'b',
    'reconnect-delay': 0.01,
  });
  await until(async () => (await shovels.status('s')).failures > 3);
  await apiAs(far).put('permissions/%2F/guest', ALL);
  await shovels.reaches('s', { forwarded: 20, parked: 0 });
  expect(await drain((await openChannel(far)).channel, 'b')).toEqual(range(0, 20));
});

test.each([30, 'queue-length'])('a count of %s goes on through a restart of the broker', async (count) => {
  const dataDir = await temporaryFolder();
  const first = await testBroker({ dataDir });
  const { channel } = await openChannel(first);
  await channel.assertQueue('a');
  await channel.assertQueue('b');
  await apiAs(first).put('policies/%2F/full', {
    pattern: '^b$',
    definition: { 'max-length': 10, overflow: 'reject-publish' },
  });
  await publishNumbered(channel, 'a', range(0, 30), { persistent: true });
  await shovelsOf(first).put('s', { ...A_TO_B, 'src-delete-after': count });
  await shovelsOf(first).reaches('s', { remaining: 20, blocked_status: 'blocked' });
  await publishNumbered(channel, 'a', range(30, 60), { persistent: true });
  await first.close();

  const second = await testBroker({ dataDir });
  await apiAs(second).delete('policies/%2F/full');
  await shovelsOf(second).isGone('s');
  expect(await drain((await openChannel(second)).channel, 'b')).toEqual(range(0, 30));
});

test.each([
  [{ 'src-delete-after': 'queue-length' }, 50],
  [{ 'src-delete-after': 'queue-length', 'ack-mode': 'no-ack' }, 50],
  [{ 'delete-after': 20, 'prefetch-count': 7 }, 20],
  [{ 'src-delete-after': 0 }, 0],
])('with %o it moves %i messages and deletes itself', async (value, count) => {
  const { channel, shovels } = await setUp(50);
  await shovels.put('s', { ...A_TO_B, ...value });
  await shovels.isGone('s');
  expect([await drain(channel, 'b'), await drain(channel, 'a')]).toEqual([range(0, count), range(count, 50)]);
});

test('restarts in the middle of a backlog repeat nothing', async () => {
  const { channel, shovels, api } = await setUp(10_000, { persistent: true });
  await shovels.put('s', { ...A_TO_B, 'src-prefetch-count': 50 });
  const isDone = async () => (await api.get('queues/%2F/a')).messages === 0;
  for (const _ of range(0, 5)) {
    await until(async () => (await shovels.status('s')).forwarded > 0 || isDone());
    await shovels.restart('s');
  }
  await until(isDone);
  expect(await drain(channel, 'b')).toEqual(range(0, 10_000));
});

test('a source queue that is deleted is declared again', async () => {
  const { channel, shovels } = await setUp();
  await shovels.put('s', { ...A_TO_B, 'src-consumer-args': { 'x-priority': 5 } });
  await shovels.reaches('s', { state: 'running' });
  await channel.deleteQueue('a');
  await shovels.reaches('s', { state: 'running', failures: 1 });
  await publishNumbered(channel, 'a', [1]);
  await reachesDepth(channel, 'b', 1);
});

/** A shovel that holds ten messages of `limited`, for which `b` has no room. */
async function setUpBlocked(sourceArguments, overflow = 'reject-publish') {
  const rig = await setUp();
  const { channel, api, shovels } = rig;
  await channel.assertQueue('limited', { arguments: sourceArguments });
  await channel.assertQueue('b', { deadLetterExchange: '', deadLetterRoutingKey: 'a' });
  await api.put('policies/%2F/full', { pattern: '^b$', definition: { 'max-length': 0, overflow } });
  await publishNumbered(channel, 'limited', range(0, 10));
  await shovels.put('s', { 'src-uri': rig.broker.url, 'src-queue': 'limited', 'dest-queue': 'b' });
  const isBlocked = () => shovels.reaches('s', { pending: 10, blocked_status: 'blocked' });
  await isBlocked();
  const arrived = async () => {
    await api.delete('policies/%2F/full');
    await shovels.reaches('s', { forwarded: 10, failures: 0 });
    return drain(channel, 'b');
  };
  return { ...rig, isBlocked, arrived };
}

test("a shovel that stops does not use up a remote source's delivery limit", async () => {
  const { shovels, isBlocked, arrived } = await setUpBlocked({
    'x-queue-type': 'quorum',
    'x-delivery-limit': 0,
  });
  await shovels.restart('s');
  await isBlocked();
  expect(await arrived()).toEqual(range(0, 10));
});

test("the source's consumer timeout does not take back what waits for the destination", async () => {
  const { channel, arrived } = await setUpBlocked({ 'x-consumer-timeout': 200 });
  // Another consumer's timeout shows when the shovel's would have come.
  let isCancelled = false;
  await channel.assertQueue('witness', { arguments: { 'x-consumer-timeout': 400 } });
  await channel.consume('witness', (message) => (isCancelled = !message));
  await publishNumbered(channel, 'witness', [0]);
  await until(() => isCancelled);
  expect(await arrived()).toEqual(range(0, 10));
});

test.each(['reject-publish', 'reject-publish-dlx'])(
  '%s neither dead-letters a message that waits for room, nor counts it as discarded',
  async (overflow) => {
    const { channel, api, arrived } = await setUpBlocked({}, overflow);
    expect(await arrived()).toEqual(range(0, 10));
    expect(await drain(channel, 'a')).toEqual([]);
    expect((await api.get('vhosts/%2F')).discarded_messages.maxlen).toBe(0);
  },
);

test('a routing key that is not UTF-8 keeps its bytes', async () => {
  const { broker, channel, shovels } = await setUp();
  await channel.assertQueue('b');
  await channel.bindQueue('a', 'amq.fanout', '');
  await channel.bindQueue('b', 'amq.topic', '#');
  await shovels.put('s', { 'src-queue': 'a', 'dest-exchange': 'amq.topic' });

  const connection = new Connection({ host: HOST, port: broker.ports.amqp }, { onFailure: () => {} });
  await connection.open({ vhost: '/', username: 'guest', password: 'guest', component: 'test' });
  const raw = await connection.openChannel();
  const key = Buffer.of(0x6b, 0xff, 0xfe);
  raw.publish({ address: encodeAddress('amq.fanout', key), properties: Buffer.alloc(2), body: key });
  const moved = await new Promise((resolve) => raw.consume({ queue: 'b', consumerTag: 'c' }, resolve));
  expect(moved.address).toEqual(encodeAddress('amq.topic', key));
  await connection.close();
});
