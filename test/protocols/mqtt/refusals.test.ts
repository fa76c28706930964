import { connect } from 'node:net';
import fc from 'fast-check';
import { generate } from 'mqtt-packet';
import { expect, test } from 'vitest';
import { testBroker, until } from '../../support/broker.js';
import { addTenant, apiAs } from '../../support/http.js';
import { captureLog } from '../../support/log.js';
import { mqttClient, rawMqtt } from '../../support/mqtt.js';

const start = (options = {}) => testBroker({ mqttPort: 0, ...options });
const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const publish = (fields) => ({ cmd: 'publish', topic: 't', payload: 'x', qos: 0, ...fields });

test('it is off until its port is given', async () => {
  expect(Object.keys((await testBroker()).ports).sort()).toEqual(['amqp', 'http']);
  await expect(testBroker({ mqttsPort: 0 })).rejects.toThrow('needs a certificate');
});

test('a CONNACK tells the limits and an assigned id, and the API shows the connection', async () => {
  const broker = await start();
  const { properties } = await rawMqtt(broker.ports.mqtt).hello({ clientId: '' });
  expect(properties).toMatchObject({ topicAliasMaximum: 0, maximumPacketSize: 2 ** 27 });
  expect(await apiAs(broker).get('connections')).toMatchObject([
    { protocol: 'MQTT 5.0', user: 'guest', user_provided_name: properties.assignedClientIdentifier },
  ]);
});

test.each([
  ['a wrong password', { username: 'guest', password: Buffer.from('no') }, 0x86, 4],
  ['a vhost without permission', { username: '/:shop', password: Buffer.from('secret') }, 0x87, 5],
  ['a long client id', { clientId: 'x'.repeat(234) }, 0x85, 2],
  [
    'a will that it may not publish',
    {
      username: 'shop:shop',
      password: Buffer.from('secret'),
      will: { topic: 'theirs', payload: Buffer.from('x') },
    },
    0x87,
    5,
  ],
])('%s is refused in both versions', async (_what, fields, reasonCode, returnCode) => {
  const broker = await start();
  await addTenant(broker, 'shop');
  await apiAs(broker).put('topic-permissions/shop/shop', {
    exchange: 'amq.topic',
    write: '^own',
    read: '^own',
  });
  expect(await rawMqtt(broker.ports.mqtt).hello(fields)).toMatchObject({ reasonCode });
  expect(await rawMqtt(broker.ports.mqtt, 4).hello(fields)).toMatchObject({ returnCode });
  await until(async () => (await apiAs(broker).get('connections')).length === 0);
});

test('topic permissions decide on filters and publishes, and a lost permission ends a subscriber', async () => {
  const broker = await start();
  await addTenant(broker, 'shop');
  await apiAs(broker).put('topic-permissions/shop/shop', {
    exchange: 'amq.topic',
    write: '^own\\.',
    read: '^own\\.',
  });
  const login = { username: 'shop:shop', password: Buffer.from('secret') };
  const [reader, writer] = [rawMqtt(broker.ports.mqtt), rawMqtt(broker.ports.mqtt)];
  await reader.hello(login);
  const codes = [];
  for (const filter of ['#', '$share/g/#', 'own/#/x', 'own/a+', '$share/g', 'own/+'])
    codes.push(await reader.subscribe(filter));
  expect(codes).toEqual([0x87, 0x87, 0x8f, 0x8f, 0x8f, 1]);
  await writer.hello({ ...login, clientId: 'writer' });
  writer.send(publish({ topic: 'own/a' }), publish({ topic: 'theirs' }));
  expect([(await reader.next('publish')).topic, (await writer.next('disconnect')).reasonCode]).toEqual([
    'own/a',
    0x87,
  ]);
  await apiAs(broker).put('permissions/shop/shop', { configure: '', write: '', read: '' });
  expect(await reader.next('disconnect')).toMatchObject({ reasonCode: 0x87 });
});

test("{client_id} in a topic permission is each client's own id, also for its will and after a change", async () => {
  const broker = await start();
  const allow = (read) =>
    apiAs(broker).put('topic-permissions/%2F/guest', {
      exchange: 'amq.topic',
      write: '^{client_id}\\.',
      read,
    });
  await allow('^{client_id}\\.');
  const [one, two, wild] = [0, 1, 2].map(() => rawMqtt(broker.ports.mqtt));
  await one.hello({ clientId: 'one', will: { topic: 'one/gone', payload: Buffer.from('x') } });
  await two.hello({ clientId: 't(o' });
  await wild.hello({ clientId: '*' });
  expect([await one.subscribe('one/#'), await two.subscribe('one/#'), await wild.subscribe('+/#')]).toEqual([
    1, 0x87, 0x87,
  ]);
  await allow('^{client_id}\\.|gone$');
  expect([await two.subscribe('t(o/#'), await two.subscribe('+/gone')]).toEqual([1, 1]);
  one.socket.destroy();
  expect((await two.next('publish')).topic).toBe('one/gone');
});

test.each([
  ['a wildcard in a topic', publish({ topic: 'a/#' }), 0x90],
  ['a control character in a topic', publish({ topic: 'a\n' }), 0x90],
  ['a non-character in a topic', publish({ topic: '\u{1fffe}' }), 0x90],
  ['a topic that is too long', publish({ topic: 'x'.repeat(256) }), 0x90],
  ['a topic that is not UTF-8', hex('30 05 0001 ff 00 78'), 0x81],
  ['a topic alias', publish({ properties: { topicAlias: 1 } }), 0x94],
  ['QoS 3', hex('36 06 0001 61 0001 00'), 0x81],
  ['a packet id of zero', hex('32 06 0001 61 0000 00'), 0x82],
  ['a property that is cut short', hex('30 07 0001 61 03 03 0009'), 0x81],
  ['a length of five bytes', hex('30 ffffffff 01'), 0x81],
  ['the start of too large a packet', hex('30 ffffff7f'), 0x95],
  ['a second CONNECT', { cmd: 'connect', protocolVersion: 5, clientId: 'again' }, 0x82],
])('%s ends that connection with its reason', async (_what, packet, reasonCode) => {
  const client = rawMqtt((await start()).ports.mqtt);
  await client.hello();
  client.send(packet);
  await client.closed;
  expect(client.packets).toMatchObject([{ cmd: 'disconnect', reasonCode }]);
});

test('a SUBSCRIBE with many refused filters is one line of the log', async () => {
  const { logger, logged } = captureLog('warn');
  const broker = await start({ logger });
  await apiAs(broker).put('permissions/%2F/guest', { configure: '', write: '', read: '' });
  const client = rawMqtt(broker.ports.mqtt);
  await client.hello();
  client.send({ cmd: 'subscribe', messageId: 1, subscriptions: Array(50).fill({ topic: 't', qos: 0 }) });
  await client.next('suback');
  expect(logged('refused')).toMatchObject([{ count: 50 }]);
});

test('a publisher at a limit is held and loses nothing, and a stop tells it so', async () => {
  const broker = await start();
  const api = apiAs(broker);
  const client = rawMqtt(broker.ports.mqtt);
  await client.hello();
  await api.put('vhost-limits/%2F/max-stored-bytes', { value: 0 });
  client.send(publish({ qos: 1, messageId: 1 }));
  await until(async () => (await api.get('connections'))[0].state === 'blocked');
  expect(client.packets).toEqual([]);
  await api.delete('vhost-limits/%2F/max-stored-bytes');
  await client.next('puback');
  await broker.close();
  expect(await client.next('disconnect')).toMatchObject({ reasonCode: 0x8b });
});

test('damaged packets cause no internal error, and touch no other client', async () => {
  const { logger, log: errors } = captureLog('error');
  const broker = await start({ logger });
  const bystander = await mqttClient(broker);
  await bystander.subscribeAsync('#');
  const properties = {
    contentType: 'a',
    responseTopic: 'r',
    correlationData: Buffer.from('c'),
    messageExpiryInterval: 5,
    userProperties: { k: 'v' },
  };
  const sound = Buffer.concat(
    [
      {
        cmd: 'connect',
        protocolVersion: 5,
        clientId: 'f',
        will: { topic: 'w', payload: Buffer.from('w'), properties },
        properties: { receiveMaximum: 5, sessionExpiryInterval: 1 },
      },
      {
        cmd: 'subscribe',
        messageId: 1,
        subscriptions: [
          { topic: 't', qos: 2 },
          { topic: '$share/g/t', qos: 1 },
        ],
        properties: { subscriptionIdentifier: 2 },
      },
      publish({ qos: 2, messageId: 1, retain: true, properties }),
      ...['pubrel', 'pubrec', 'pubcomp', 'puback'].map((cmd) => ({ cmd, messageId: 1 })),
      { cmd: 'unsubscribe', messageId: 2, unsubscriptions: ['t'] },
      { cmd: 'disconnect', reasonCode: 4, properties: { sessionExpiryInterval: 0 } },
    ].map((packet) => generate(packet, { protocolVersion: 5 })),
  );
  const damage = fc.array(fc.tuple(fc.nat(sound.length - 1), fc.oneof(fc.nat(255), fc.nat(40))), {
    minLength: 1,
    maxLength: 3,
  });
  const property = fc.asyncProperty(damage, async (changes) => {
    const bytes = Buffer.from(sound);
    for (const [at, value] of changes) bytes[at] = value;
    const socket = connect(broker.ports.mqtt, '127.0.0.1').on('error', () => {});
    await new Promise((resolve) => socket.end(bytes).resume().on('close', resolve));
    expect(errors).toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.FUZZ_RUNS ?? 1000) });
  await bystander.publishAsync('still', 'here');
  await until(() => bystander.seen.some(({ text }) => text === 'here'));
  expect(errors).toEqual([]);
});
