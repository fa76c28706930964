import { cpSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { temporaryFolder, testBroker, until } from '../../support/broker.js';
import { ALL, addTenant, apiAs, path } from '../../support/http.js';
import { LASTING, mqttClient, rawMqtt } from '../../support/mqtt.js';
import { range } from '../../support/numbered.js';

const start = (options = {}) => testBroker({ mqttPort: 0, ...options });
const queueNames = async (broker) => (await apiAs(broker).get('queues')).map(({ name }) => name);

async function connected(broker, fields = {}, version = 5) {
  const client = rawMqtt(broker.ports.mqtt, version);
  return Object.assign(client, { connack: await client.hello(fields) });
}

function disconnect(client, reasonCode = 0) {
  client.send({ cmd: 'disconnect', reasonCode });
  return client.closed;
}

/** Stops the clock of the brokers that start after it. Returns what sets it, to so many ms from now. */
function stopClock() {
  const origin = Date.now();
  const now = vi.spyOn(Date, 'now').mockReturnValue(origin);
  const monotonic = vi.spyOn(performance, 'now').mockImplementation(() => Date.now() - origin);
  onTestFinished(() => {
    now.mockRestore();
    monotonic.mockRestore();
  });
  return (ms) => now.mockReturnValue(origin + ms);
}

/** A broker on what a crash at this moment would leave. */
async function afterCrash(dataDir) {
  const copy = await temporaryFolder();
  cpSync(dataDir, copy, { recursive: true });
  return Object.assign(await start({ dataDir: copy }), { dataDir: copy });
}

test('after a crash a session has its subscriptions, and repeats what was unacked under the same ids', async () => {
  const dataDir = await temporaryFolder();
  const broker = await start({ dataDir });
  const client = await connected(broker, LASTING);
  await client.subscribe('a/#', { qos: 1 }, { subscriptionIdentifier: 9 });
  await client.subscribe('$share/g/b');
  const publisher = await mqttClient(broker);
  for (const text of ['1', '2']) await publisher.publishAsync('a/b', text, { qos: 1 });
  const sent = [await client.next('publish'), await client.next('publish')];

  const next = await afterCrash(dataDir);
  await (await mqttClient(next)).publishAsync('b', 'shared', { qos: 1 });
  const resumed = await connected(next, LASTING);
  await until(() => resumed.packets.length === 3);
  expect(resumed.connack.sessionPresent).toBe(true);
  expect(resumed.packets.filter(({ topic }) => topic === 'a/b')).toMatchObject(
    sent.map(({ messageId, payload }) => ({
      messageId,
      payload,
      dup: true,
      properties: { subscriptionIdentifier: 9 },
    })),
  );
  expect((await connected(next)).connack.sessionPresent).toBe(false);
  expect(await queueNames(next)).toEqual([]);
});

test('QoS 2 is once through a crash at each step, on both sides', async () => {
  const dataDir = await temporaryFolder();
  let broker = Object.assign(await start({ dataDir }), { dataDir });
  const both = async () => [
    await connected(broker, { ...LASTING, clientId: 'p' }),
    await connected(broker, { ...LASTING, clientId: 's' }),
  ];
  const crash = async () => {
    broker = await afterCrash(broker.dataDir);
    return both();
  };
  const publish = { cmd: 'publish', topic: 't', payload: 'first', qos: 2, messageId: 7 };
  let [publisher, subscriber] = await both();
  await subscriber.subscribe('t', { qos: 2 });
  publisher.send(publish);
  await publisher.next('pubrec');
  const { messageId } = await subscriber.next('publish');

  [publisher, subscriber] = await crash();
  publisher.send({ ...publish, dup: true });
  await publisher.next('pubrec');
  expect(await subscriber.next('publish')).toMatchObject({ messageId, dup: true });
  subscriber.send({ cmd: 'pubrec', messageId });
  await subscriber.next('pubrel');
  publisher.send({ cmd: 'pubrel', messageId: 7 });
  await publisher.next('pubcomp');
  expect(subscriber.packets).toEqual([]);

  [publisher, subscriber] = await crash();
  expect(await subscriber.next('pubrel')).toMatchObject({ messageId });
  subscriber.send({ cmd: 'pubcomp', messageId });
  publisher.send({ ...publish, payload: 'second' });
  expect(`${(await subscriber.next('publish')).payload}`).toBe('second');
});

test('an id that an old delivery still has is not used again until that is acked', async () => {
  const broker = await start();
  const client = await connected(broker, LASTING);
  await client.subscribe('t');
  const publisher = await connected(broker, { clientId: 'p' });
  publisher.send(
    ...range(0, 32_769).map((n) => ({
      cmd: 'publish',
      topic: 't',
      payload: `${n}`,
      qos: 1,
      messageId: n + 1,
    })),
  );
  const stuck = await client.next('publish');
  let count = 1;
  const ackAll = () => {
    count += client.packets.length;
    if (client.packets.length > 0)
      client.send(...client.packets.splice(0).map(({ messageId }) => ({ cmd: 'puback', messageId })));
    return count >= 32_767;
  };
  await until(ackAll);
  await client.settle();
  expect([count, client.packets]).toEqual([32_767, []]);
  client.send({ cmd: 'puback', messageId: stuck.messageId });
  expect(await client.next('publish')).toMatchObject({
    messageId: stuck.messageId,
    payload: Buffer.from('32767'),
  });
  await client.next('publish');
});

test('a session ends when it expires, or when its client says so at the end', async () => {
  const broker = await start();
  const brief = await connected(broker, { clientId: 'brief', properties: { sessionExpiryInterval: 1 } });
  const ended = await connected(broker, { ...LASTING, clientId: 'ended' });
  const kept = await connected(broker, { clientId: 'kept', clean: false }, 4);
  for (const client of [brief, ended, kept]) await client.subscribe('t');
  ended.send({ cmd: 'disconnect', reasonCode: 0, properties: { sessionExpiryInterval: 0 } });
  for (const client of [brief, kept]) client.socket.destroy();
  await until(async () => (await queueNames(broker)).length === 1);
  expect(await queueNames(broker)).toEqual(['mqtt-subscription-keptqos1']);
  expect((await connected(broker, { ...LASTING, clientId: 'brief' })).connack.sessionPresent).toBe(false);
});

test('a session lasts a day, unless it has a subscription or a message waits for it', async () => {
  const DAY = 86_400_000;
  const setClock = stopClock();
  const dataDir = await temporaryFolder();
  const before = await start({ dataDir });
  const visit = async (broker, clientId, work?) => {
    const client = await connected(broker, { clientId, clean: false }, 4);
    await work?.(client);
    await disconnect(client);
    return client.connack.sessionPresent;
  };
  const unsubscribeAfter = (work?) => async (client) => {
    await client.subscribe('t');
    await work?.(client);
    client.send({ cmd: 'unsubscribe', messageId: 2, unsubscriptions: ['t'] });
    await client.next('unsuback');
  };
  const publish = (qos, answer) => (client) => {
    client.send({ cmd: 'publish', topic: 't', payload: '', qos, messageId: 3 });
    return client.next(answer);
  };
  const cases = {
    empty: [false],
    openId: [false, publish(2, 'pubrec')],
    unsubscribed: [false, unsubscribeAfter()],
    awaited: [true, unsubscribeAfter(publish(1, 'puback'))],
    subscribed: [true, (client) => client.subscribe('own')],
    sharing: [true, (client) => client.subscribe('$share/g/s')],
  };
  for (const [clientId, [, work]] of Object.entries(cases)) await visit(before, clientId, work);
  setClock(100);
  await visit(before, 'last', unsubscribeAfter());
  await before.close();

  setClock(DAY - 10);
  const broker = await start({ dataDir });
  const hasQueue = async (clientId) =>
    (await queueNames(broker)).includes(`mqtt-subscription-${clientId}qos1`);
  expect(await hasQueue('unsubscribed')).toBe(true);
  setClock(DAY + 50);
  await until(async () => !(await hasQueue('unsubscribed')));
  setClock(DAY + 100);
  await until(async () => !(await hasQueue('last')));
  for (const [clientId, [lasts]] of Object.entries(cases))
    expect(await visit(broker, clientId), clientId).toBe(lasts);
});

test('a message expires while its session is absent, and another has what is left of its time', async () => {
  const setClock = stopClock();
  const broker = await start();
  const client = await connected(broker, LASTING);
  await client.subscribe('+');
  await disconnect(client);
  const publisher = await mqttClient(broker);
  for (const [topic, messageExpiryInterval] of [
    ['first', 600],
    ['short', 60],
    ['last', 900],
  ])
    await publisher.publishAsync(topic, '', { qos: 1, properties: { messageExpiryInterval } });
  setClock(100_000);
  const back = await connected(broker, LASTING);
  expect([await back.next('publish'), await back.next('publish')]).toMatchObject([
    { topic: 'first', properties: { messageExpiryInterval: 500 } },
    { topic: 'last', properties: { messageExpiryInterval: 800 } },
  ]);
});

test('a session whose queue is deleted is closed, and then not present', async () => {
  const broker = await start();
  const client = await connected(broker, LASTING);
  await client.subscribe('t');
  await apiAs(broker).delete('queues/%2F/mqtt-subscription-rawqos1');
  expect(await client.next('disconnect')).toMatchObject({ reasonCode: 0x98 });
  expect((await connected(broker, LASTING)).connack.sessionPresent).toBe(false);
});

test('a client is told that no session is present until it shows that it has heard, also after a crash', async () => {
  const dataDir = await temporaryFolder();
  const broker = await start({ dataDir });
  await (await connected(broker, LASTING)).subscribe('t');
  await apiAs(broker).delete('queues/%2F/mqtt-subscription-rawqos1');
  for (const _lost of range(0, 2))
    expect((await connected(broker, LASTING)).connack.sessionPresent).toBe(false);

  const next = await afterCrash(dataDir);
  const client = await connected(next, LASTING);
  expect(client.connack.sessionPresent).toBe(false);
  await client.settle();
  expect((await connected(next, LASTING)).connack.sessionPresent).toBe(true);
});

/** An absent session with the open QoS 2 id 7 and a message in each of its queues, of which one is then deleted. */
async function afterDeleting(queue) {
  const broker = await start();
  const client = await connected(broker, LASTING);
  for (const filter of ['own', '$share/g/shared']) await client.subscribe(filter);
  client.send({ cmd: 'publish', topic: 'nowhere', payload: '', qos: 2, messageId: 7 });
  await client.next('pubrec');
  await disconnect(client);
  const publisher = await mqttClient(broker);
  for (const topic of ['own', 'shared']) await publisher.publishAsync(topic, 'waiting', { qos: 1 });
  await apiAs(broker).delete(path`queues/%2F/mqtt-subscription-${queue}`);
  return { broker, publisher };
}

async function hasOpenId(client, messageId) {
  client.send({ cmd: 'pubrel', messageId });
  return (await client.next('pubcomp')).reasonCode === 0;
}

test('a shared queue that is gone is declared again for a member that comes back', async () => {
  const { broker, publisher } = await afterDeleting('share-g/shared');
  const client = await connected(broker, LASTING);
  expect([client.connack.sessionPresent, await hasOpenId(client, 7)]).toEqual([true, true]);
  expect(await client.next('publish')).toMatchObject({ topic: 'own' });
  await publisher.publishAsync('shared', 'new', { qos: 1 });
  expect(`${(await client.next('publish')).payload}`).toBe('new');
});

test.each([
  ['share-g/shared', 'own'],
  ['rawqos1', 'shared'],
])(
  'a session that has lost the queue %s is not present, and still gets what waits in the other',
  async (queue, topic) => {
    const { broker } = await afterDeleting(queue);
    await apiAs(broker).put('vhost-limits/%2F/max-queues', { value: 1 });
    const client = await connected(broker, LASTING);
    expect([client.connack.sessionPresent, await hasOpenId(client, 7)]).toEqual([false, false]);
    expect(await queueNames(broker)).toHaveLength(1);
    expect(await client.next('publish')).toMatchObject({ topic });
  },
);

test("a queue from RabbitMQ's definitions is its client's session", async () => {
  const broker = await start();
  const name = 'mqtt-subscription-rawqos1';
  await apiAs(broker).post('definitions/%2F', {
    queues: [{ name, durable: true, arguments: { 'x-expires': 86_400_000 } }],
    bindings: [{ source: 'amq.topic', destination: name, destination_type: 'queue', routing_key: 'a.*' }],
  });
  await (await mqttClient(broker)).publishAsync('a/b', 'waiting', { qos: 1 });
  const client = await connected(broker, { clean: false }, 4);
  expect([client.connack.sessionPresent, `${(await client.next('publish')).payload}`]).toEqual([
    true,
    'waiting',
  ]);
});

test('a user who may not delete a queue cannot take it up as a session, whose end would', async () => {
  const broker = await start();
  await apiAs(broker).put('queues/%2F/mqtt-subscription-rawqos1', { durable: true });
  await apiAs(broker).put('permissions/%2F/guest', { ...ALL, configure: '' });
  expect((await connected(broker, { clean: false })).connack.reasonCode).toBe(0x87);
  expect(await queueNames(broker)).toEqual(['mqtt-subscription-rawqos1']);
});

test("no client id makes a shared subscription's queue its own", async () => {
  const broker = await start();
  await (await connected(broker)).subscribe('$share/g/test/qos1');
  const other = await connected(broker, { ...LASTING, clientId: 'share-g/test.' });
  expect(other.connack).toMatchObject({ reasonCode: 0, sessionPresent: false });
});

/** Its will waits, and makes four such sessions all that a quarter of 1 MiB holds. Tells whether it was present. */
async function comeAndGo(broker, clientId, topic?, sessionExpiryInterval = 3600) {
  const properties = { willDelayInterval: 3600 };
  const will = { topic: `wills/${clientId}`, payload: Buffer.alloc(45_000), properties };
  const client = await connected(broker, {
    clean: false,
    properties: { sessionExpiryInterval },
    clientId,
    will,
  });
  if (topic) await client.subscribe(topic);
  await disconnect(client, 4);
  return client.connack.sessionPresent;
}

/** A session that ends gives up its will. */
async function withSmallBudget() {
  const broker = await start({ memoryBudget: '1MiB' });
  const watcher = await mqttClient(broker);
  await watcher.subscribeAsync('wills/+');
  const ended = async () => {
    await watcher.publishAsync('wills/.', '');
    await until(() => watcher.seen.at(-1)?.topic === 'wills/.');
    return watcher.seen
      .splice(0)
      .slice(0, -1)
      .map(({ topic }) => topic.slice('wills/'.length));
  };
  return { broker, watcher, ended };
}

test.each([undefined, '$share/g/s'])(
  'absent sessions with no queue of their own keep to a quarter of the budget, and the oldest end first (%s)',
  async (topic) => {
    const { broker, ended } = await withSmallBudget();
    await comeAndGo(broker, 'subscriber', 't');
    for (const clientId of 'abcdef') await comeAndGo(broker, clientId, topic);
    expect(await ended()).toEqual(['a', 'b']);
    for (const [clientId, isPresent] of [
      ['subscriber', true],
      ['c', true],
      ['b', false],
    ])
      expect(await comeAndGo(broker, clientId), clientId).toBe(isPresent);
  },
);

test('the budget spares the one member of a share that would last longest, and so its messages', async () => {
  const { broker, watcher, ended } = await withSmallBudget();
  await comeAndGo(broker, 'long', '$share/g/s', 7200);
  await watcher.publishAsync('s', 'waiting', { qos: 1 });
  await comeAndGo(broker, 'short', '$share/g/s');
  for (const clientId of 'abcd') await comeAndGo(broker, clientId);
  expect(await ended()).toEqual(['short']);

  await comeAndGo(broker, 'longer', '$share/g/s', 9000);
  for (const clientId of 'efghijkl') await comeAndGo(broker, clientId);
  expect((await ended()).filter((clientId) => clientId.startsWith('long'))).toEqual(['long']);
  const back = await connected(broker, { ...LASTING, clientId: 'longer' });
  expect(`${(await back.next('publish')).payload}`).toBe('waiting');
});

test('a client id is taken over by its own user, and never by another or from another vhost', async () => {
  const broker = await start();
  await addTenant(broker, 'shop');
  await apiAs(broker).put('permissions/%2F/shop', ALL);
  await apiAs(broker).put('user-limits/guest/max-connections', { value: 1 });
  const first = await connected(broker, LASTING);
  const as = (username) => connected(broker, { username, password: Buffer.from('secret') });
  expect((await as('shop')).connack.reasonCode).toBe(0x85);
  expect((await as('shop:shop')).connack.reasonCode).toBe(0);
  await first.settle();

  const second = await connected(broker, LASTING);
  expect([second.connack.sessionPresent, (await first.next('disconnect')).reasonCode]).toEqual([true, 0x8e]);
  await disconnect(second);
  expect((await as('shop')).connack.reasonCode).toBe(0x85);
  await apiAs(broker).put('users/shop', { tags: 'administrator' });
  await apiAs(broker).delete('users/guest');
  expect((await as('shop')).connack).toMatchObject({ reasonCode: 0, sessionPresent: false });
});

test('a will goes out when its client is lost, silent or asks for it, and not if it leaves or is back in time', async () => {
  const broker = await start();
  const watcher = await mqttClient(broker);
  await watcher.subscribeAsync('wills/#', { qos: 1 });
  const withWill = (clientId, will = {}, fields = {}) =>
    connected(broker, {
      clientId,
      will: { topic: `wills/${clientId}`, payload: Buffer.from(clientId), qos: 1, ...will },
      ...fields,
    });
  const delayed = { properties: { willDelayInterval: 1 } };
  const [silent, back, late] = [
    await withWill('silent', {}, { keepalive: 1 }),
    await withWill('back', delayed, LASTING),
    await withWill('late', delayed, LASTING),
  ];
  await connected(broker, { ...LASTING, clientId: 'back' });
  await back.closed;
  late.socket.destroy();
  (await withWill('left')).send({ cmd: 'disconnect', reasonCode: 0 });
  (await withWill('asked')).send({ cmd: 'disconnect', reasonCode: 4 });
  (await withWill('lost', { retain: true })).socket.destroy();
  expect(await silent.next('disconnect')).toMatchObject({ reasonCode: 0x8d });
  expect((await watcher.texts(4)).sort()).toEqual(['asked', 'late', 'lost', 'silent']);
  await watcher.subscribeAsync('wills/lost');
  expect((await watcher.first(5))[4]).toMatchObject({ text: 'lost', retain: true });
});
