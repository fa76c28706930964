import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { connect as connectTls } from 'node:tls';
import { connect, credentials } from 'amqplib';
import { expect, onTestFinished, test } from 'vitest';
import { startLeveret } from '../../bench/leveret-process.js';
import { testBroker, until } from '../support/broker.js';
import { makeCertificate } from '../support/certificates.js';
import { ALL, apiAs } from '../support/http.js';
import { mqttClient } from '../support/mqtt.js';
import { consumeNumbered, numbersOf, publishNumbered, range } from '../support/numbered.js';
import { freePorts } from '../support/processes.js';
import { rawStomp } from '../support/stomp.js';
import { ada, authority, ca, tlsFiles } from '../support/tls-files.js';

const server = makeCertificate('first', authority);

async function tlsBroker(options = {}) {
  const broker = await testBroker({
    ...(await tlsFiles(server)),
    amqpPort: 'off',
    httpPort: 'off',
    amqpsPort: 0,
    httpsPort: 0,
    ...options,
  });
  const open = async (tls = {}) => (await connect(broker.url, { ca, ...tls })).on('error', () => {});
  return { broker, open, api: apiAs(broker, undefined, { ca }) };
}

const external = ({ cert, key }) => ({ cert, key, credentials: credentials.external() });

test('messages and the API go over TLS', async () => {
  const { broker, open, api } = await tlsBroker();
  const channel = await (await open()).createConfirmChannel();
  await channel.assertQueue('work');
  await publishNumbered(channel, 'work', range(0, 5000), {}, 3000);
  expect(numbersOf(await consumeNumbered(channel, 'work', 5000))).toEqual(range(0, 5000));
  expect([broker.url, broker.httpUrl]).toEqual([broker.amqpsUrl, broker.httpsUrl]);
  expect(await api.get('connections')).toMatchObject([{ ssl: true, ssl_protocol: 'TLSv1.3' }]);
  const expiry = async (days) =>
    (await api.call('GET', `health/checks/certificate-expiration/${days}/days`)).status;
  expect([await expiry(99), await expiry(101)]).toEqual([200, 503]);
});

test.each(['ada', 'CN=ada,O=Example'])(
  'EXTERNAL logs in the user %s by a certificate of the authority, and by no other',
  async (user) => {
    const { open, api } = await tlsBroker();
    await expect(open(external(ada))).rejects.toThrow(/ACCESS.REFUSED/);
    await api.put(`users/${user}`, { password_hash: '' });
    await api.put(`permissions/%2F/${user}`, ALL);
    await open(external(ada));
    expect(await api.get('connections')).toMatchObject([
      { user, auth_mechanism: 'EXTERNAL', peer_cert_subject: 'CN=ada,O=Example' },
    ]);
    await expect(open(external(makeCertificate('ada')))).rejects.toThrow(/EXTERNAL is not provided/);
    await expect(open(external({}))).rejects.toThrow(/EXTERNAL is not provided/);
  },
);

/** The alert can lose the race with the end of the socket, and each client has its own words for that. */
const CUT_OFF = /alert|ECONNRESET|EPIPE|hang up|closed abruptly|Couldn't connect|^refused$/;

test('a required client certificate is required even with a password', async () => {
  const { open } = await tlsBroker({ tlsClientCert: 'required' });
  await expect(open()).rejects.toThrow(CUT_OFF);
  await open({ cert: ada.cert, key: ada.key });
});

/** Each logs in with nothing but what its TLS options have, or else as guest. */
async function otherProtocols(options = {}) {
  const { broker, api } = await tlsBroker({ mqttsPort: 0, stompsPort: 0, ...options });
  await api.put('users/ada', { password_hash: '' });
  await api.put('permissions/%2F/ada', ALL);
  const { mqtts, stomps, https } = broker.ports;
  const mqttAt =
    (url) =>
    ({ cert, key } = {}) =>
      mqttClient(broker, { ca, cert, key }, url);
  async function stomp({ cert, key } = {}) {
    const client = rawStomp(stomps, (port, host) => connectTls({ port, host, ca, cert, key }));
    client.send('CONNECT');
    await until(() => client.frames.length > 0 || client.socket.closed);
    if (client.frames.shift()?.command !== 'CONNECTED') throw new Error('refused');
    return client;
  }
  const logins = async () =>
    (await api.get('connections'))
      .map(({ protocol, user, auth_mechanism, ssl }) => `${protocol} ${user} ${auth_mechanism} ${ssl}`)
      .sort();
  return {
    mqtt: mqttAt(`mqtts://127.0.0.1:${mqtts}`),
    webSocket: mqttAt(`wss://127.0.0.1:${https}/ws`),
    stomp,
    logins,
  };
}

test('a certificate is the login for MQTT and STOMP, and not for WebSocket, whose port asks for none', async () => {
  const { mqtt, stomp, webSocket, logins } = await otherProtocols();
  const subscribers = [await mqtt(ada), await webSocket(ada)];
  for (const subscriber of subscribers) await subscriber.subscribeAsync('t');
  await (await stomp(ada)).call('SEND', { destination: '/topic/t' }, 'secret');
  for (const subscriber of subscribers) expect(await subscriber.texts(1)).toEqual(['secret']);
  expect(await logins()).toEqual([
    'MQTT 5.0 ada EXTERNAL true',
    'MQTT 5.0 guest ANONYMOUS true',
    'STOMP 1.0 ada EXTERNAL true',
  ]);
  for (const open of [mqtt, stomp]) await expect(open(server)).rejects.toThrow(/refused/);
});

test('where certificates are required, no protocol lets a client in without one of the authority', async () => {
  const { mqtt, stomp, webSocket, logins } = await otherProtocols({ tlsClientCert: 'required' });
  const forged = makeCertificate('ada');
  for (const open of [mqtt, stomp, webSocket])
    for (const identity of [undefined, forged]) await expect(open(identity)).rejects.toThrow(CUT_OFF);
  for (const open of [mqtt, stomp]) await open(ada);
  expect(await logins()).toEqual(['MQTT 5.0 ada EXTERNAL true', 'STOMP 1.0 ada EXTERNAL true']);
});

test("a key that is not the certificate's stops the start with its name", async () => {
  const files = await tlsFiles(server);
  await writeFile(files.tlsKey, ada.key);
  await expect(testBroker(files)).rejects.toThrow(`cannot use the TLS key ${files.tlsKey}`);
});

test('a reload that fails leaves the old certificate in use', async () => {
  const files = await tlsFiles(server);
  const { broker, open } = await tlsBroker(files);
  await writeFile(files.tlsCert, 'half written');
  await expect(broker.reloadCertificates()).rejects.toThrow(/not in PEM format/);
  await open();
});

test('SIGHUP reloads the certificate on both ports, and keeps connections', async () => {
  const { tlsCert, tlsKey } = await tlsFiles(server);
  const ports = await freePorts(2);
  const broker = await startLeveret([
    '--tls-cert',
    tlsCert,
    '--tls-key',
    tlsKey,
    '--amqps-port',
    `${ports[0]}`,
    '--https-port',
    `${ports[1]}`,
  ]);
  onTestFinished(() => broker.stop());
  const names = () =>
    Promise.all(
      ports.map(async (port) => {
        const socket = connectTls({ host: '127.0.0.1', port, ca });
        await once(socket, 'secureConnect');
        const name = socket.getPeerCertificate().subject.CN;
        socket.destroy();
        return name;
      }),
    ).then(String, () => 'not listening');
  await until(async () => (await names()) === 'first,first');
  const connection = (await connect(`amqps://127.0.0.1:${ports[0]}`, { ca })).on('error', () => {});

  const renewed = makeCertificate('second', authority);
  await Promise.all([writeFile(tlsCert, renewed.cert), writeFile(tlsKey, renewed.key)]);
  process.kill(broker.pid, 'SIGHUP');
  await until(async () => (await names()) === 'second,second');
  await connection.createChannel();
});
