import fc from 'fast-check';
import { generate } from 'mqtt-packet';
import { expect, test } from 'vitest';
import { testBroker, until } from '../../support/broker.js';
import { rawMqtt } from '../../support/mqtt.js';

const NAMES = [
  'k',
  'a',
  '',
  '2',
  '1',
  '__proto__',
  'CC',
  'x-mqtt-retain',
  'x-correlation-id',
  'x-reply-to-topic',
];
const MIXED = [
  ['b', '1'],
  ['k', ''],
  ['10', 'x'],
  ['k', 'v'],
  ['b', '2'],
  ['2', 'y'],
];

const asProperties = (pairs) => ({ userProperties: pairs.map(([name, value]) => ({ [name]: value })) });
const publishOf = (topic, properties, more = {}) =>
  generate({ cmd: 'publish', topic, payload: 'body', properties, ...more }, { protocolVersion: 5 });

/** It compares bytes, since the client library loses the order too. */
async function subscriber(broker) {
  const client = rawMqtt(broker.ports.mqtt);
  await client.hello({ clientId: 'subscriber' });
  let heard = Buffer.alloc(0);
  client.socket.on('data', (bytes) => (heard = Buffer.concat([heard, bytes])));
  return Object.assign(client, { has: (packet) => heard.includes(packet) });
}

test('user properties arrive as they were sent, in order', async () => {
  const client = await subscriber(await testBroker({ mqttPort: 0 }));
  await client.subscribe('t');
  const pairs = fc.array(fc.tuple(fc.constantFrom(...NAMES), fc.constantFrom('', 'v', 'é')), {
    maxLength: 8,
  });
  const others = fc.constantFrom({}, { responseTopic: 'back', correlationData: Buffer.alloc(300) });
  const sent = fc
    .sample(fc.tuple(pairs, others), { seed: 1, numRuns: 300 })
    .map(([list, rest]) => publishOf('t', { ...rest, ...asProperties([['first', '1'], ...list]) }));
  client.send(...sent);
  await until(() => client.packets.length === sent.length);
  expect(sent.filter((packet) => !client.has(packet)).map(String)).toEqual([]);
});

test('so do those of a will and of a retained message', async () => {
  const broker = await testBroker({ mqttPort: 0 });
  const properties = { contentType: 'text/plain', ...asProperties(MIXED) };
  const device = rawMqtt(broker.ports.mqtt);
  await device.hello({
    properties: { userProperties: { of: 'the connection' } },
    will: {
      topic: 'will',
      payload: Buffer.from('body'),
      properties: { willDelayInterval: 0, ...properties },
    },
  });
  const retained = publishOf('kept', properties, { retain: true });
  device.send(retained);
  await device.settle();

  const client = await subscriber(broker);
  await client.subscribe('+');
  device.socket.destroy();
  await until(() => client.packets.length === 2);
  expect([client.has(retained), client.has(publishOf('will', properties))]).toEqual([true, true]);
});
