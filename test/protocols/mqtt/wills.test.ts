import { cpSync } from 'node:fs';
import { expect, test } from 'vitest';
import { temporaryFolder, testBroker, until } from '../../support/broker.js';
import { apiAs } from '../../support/http.js';
import { LASTING, mqttClient, rawMqtt } from '../../support/mqtt.js';

const start = (options = {}) => testBroker({ mqttPort: 0, ...options });

async function device(broker, clientId, will = {}, fields = {}) {
  const client = rawMqtt(broker.ports.mqtt);
  const message = { topic: `state/${clientId}`, payload: Buffer.from(`${clientId} is gone`), qos: 1 };
  await client.hello({ clientId, will: { ...message, ...will }, ...fields });
  return client;
}

/** Takes the wills that wait in the lasting session `watcher`, which the first call makes. */
async function willsHeard(broker) {
  const watcher = rawMqtt(broker.ports.mqtt);
  await watcher.hello({ ...LASTING, clientId: 'watcher' });
  await watcher.subscribe('state/+', { rh: 2 });
  await watcher.settle();
  const wills = watcher.packets.filter(({ cmd }) => cmd === 'publish');
  watcher.send(...wills.map(({ messageId }) => ({ cmd: 'puback', messageId })), { cmd: 'disconnect' });
  await watcher.closed;
  return wills.map(({ payload }) => `${payload}`).sort();
}

test.each(['stop', 'crash'])(
  'the wills of the clients that a %s cuts off go out once, at the next start',
  async (how) => {
    let dataDir = await temporaryFolder();
    const first = await start({ dataDir });
    await (await mqttClient(first)).publishAsync('state/kept', 'here', { qos: 1, retain: true });
    await willsHeard(first);
    const left = await device(first, 'left');
    left.send({ cmd: 'disconnect' });
    await left.closed;
    await device(first, 'clean');
    await device(first, 'kept', { retain: true }, LASTING);
    await device(first, 'patient', { properties: { willDelayInterval: 3000 } }, LASTING);
    if (how === 'stop') await first.close();
    else {
      const original = dataDir;
      dataDir = await temporaryFolder();
      cpSync(original, dataDir, { recursive: true });
    }

    const second = await start({ dataDir });
    expect(await willsHeard(second)).toEqual(['clean is gone', 'kept is gone']);
    expect(await apiAs(second).get('queues/%2F/amq.mqtt.retained')).toMatchObject({ messages: 1 });
    await second.close();

    const third = await start({ dataDir });
    expect(await willsHeard(third)).toEqual([]);
    // A clean start ends the session, and with it the delay.
    await rawMqtt(third.ports.mqtt).hello({ clientId: 'patient' });
    expect(await willsHeard(third)).toEqual(['patient is gone']);
  },
);

test('a will passes a hold on publishers, unless its client came when the vhost was far past its limit', async () => {
  const broker = await start();
  const api = apiAs(broker);
  await willsHeard(broker);
  const early = await device(broker, 'early');
  await api.put('vhost-limits/%2F/max-stored-bytes', { value: 0 });
  const late = await device(broker, 'late');
  for (const client of [early, late]) client.socket.destroy();
  await until(async () => (await api.get('connections')).length === 0);
  expect(await willsHeard(broker)).toEqual(['early is gone']);
});
