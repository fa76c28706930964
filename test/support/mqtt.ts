import { connect } from 'node:net';
import { connect as connectMqtt } from 'mqtt';
import { generate, parser } from 'mqtt-packet';
import { onTestFinished } from 'vitest';
import { until } from './broker.js';

/** MQTT.js, with what it receives in `seen`. It does not reconnect. */
export async function mqttClient(broker, options = {}, url = `mqtt://127.0.0.1:${broker.ports.mqtt}`) {
  const client = connectMqtt(url, { protocolVersion: 5, reconnectPeriod: 0, ...options });
  const seen = [];
  // Before the wait: messages that come in one read with the CONNACK are emitted before a promise resolves.
  client
    .on('error', () => {})
    .on('message', (_topic, payload, packet) => seen.push({ ...packet, text: payload.toString() }));
  onTestFinished(() => client.end(true));
  await new Promise((resolve, reject) => {
    client.once('connect', resolve).once('error', reject);
    client.once('close', () => reject(new Error("Couldn't connect to server")));
  });
  const first = async (count) => {
    await until(() => seen.length >= count);
    return seen.slice(0, count);
  };
  return Object.assign(client, {
    seen,
    first,
    texts: async (count) => (await first(count)).map(({ text }) => text),
  });
}

/** A client that answers nothing by itself, for the steps of a flow. */
export function rawMqtt(port, protocolVersion = 5) {
  const socket = connect(port, '127.0.0.1').setNoDelay();
  const packets = [];
  const decoder = parser({ protocolVersion }).on('packet', (packet) => packets.push(packet));
  socket.on('data', (bytes) => decoder.parse(bytes)).on('error', () => {});
  onTestFinished(() => socket.destroy());
  const raw = {
    socket,
    packets,
    closed: new Promise((resolve) => socket.on('close', resolve)),
    send: (...all) =>
      socket.write(
        Buffer.concat(
          all.map((packet) => (Buffer.isBuffer(packet) ? packet : generate(packet, { protocolVersion }))),
        ),
      ),
    /** Takes the first of this kind. */
    async next(cmd) {
      await until(() => packets.some((packet) => packet.cmd === cmd));
      return packets.splice(
        packets.findIndex((packet) => packet.cmd === cmd),
        1,
      )[0];
    },
    hello(fields = {}) {
      raw.send({ cmd: 'connect', protocolVersion, clientId: 'raw', clean: true, keepalive: 0, ...fields });
      return raw.next('connack');
    },
    async subscribe(topic, options = {}, properties = undefined) {
      raw.send({
        cmd: 'subscribe',
        messageId: 1,
        subscriptions: [{ topic, qos: 1, ...options }],
        properties,
      });
      return (await raw.next('suback')).granted[0];
    },
    /** Whatever the broker had to send by now has then come. */
    async settle() {
      for (let round = 0; round < 2; round++) {
        raw.send({ cmd: 'pingreq' });
        await raw.next('pingresp');
      }
    },
  };
  return raw;
}

export const LASTING = { clean: false, properties: { sessionExpiryInterval: 3600 } };
