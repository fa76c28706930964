import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { connect as connectTls } from 'node:tls';
import { connect, credentials } from 'amqplib';
import { expect, onTestFinished, test } from 'vitest';
import { startLeveret } from '../../bench/leveret-process.js';
import { temporaryFolder, testBroker, until } from '../support/broker.js';
import { makeCertificate } from '../support/certificates.js';
import { ALL, apiAs } from '../support/http.js';
import { consumeNumbered, numbersOf, publishNumbered, range } from '../support/numbered.js';
import { freePorts } from '../support/processes.js';

const authority = makeCertificate('authority');
const server = makeCertificate('first', authority);
const ada = makeCertificate('ada', authority);
const ca = authority.cert;

async function tlsFiles() {
  const folder = await temporaryFolder();
  const files = {
    tlsCert: join(folder, 'cert.pem'),
    tlsKey: join(folder, 'key.pem'),
    tlsCa: join(folder, 'ca.pem'),
  };
  await Promise.all([
    writeFile(files.tlsCert, server.cert),
    writeFile(files.tlsKey, server.key),
    writeFile(files.tlsCa, ca),
  ]);
  return files;
}

async function tlsBroker(options = {}) {
  const broker = await testBroker({
    ...(await tlsFiles()),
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
    await expect(open(external(makeCertificate('ada')))).rejects.toThrow();
    await expect(open(external({}))).rejects.toThrow();
  },
);

test('a required client certificate is required even with a password', async () => {
  const { open } = await tlsBroker({ tlsClientCert: 'required' });
  await expect(open()).rejects.toThrow();
  await open({ cert: ada.cert, key: ada.key });
});

test("a key that is not the certificate's stops the start with its name", async () => {
  const files = await tlsFiles();
  await writeFile(files.tlsKey, ada.key);
  await expect(testBroker(files)).rejects.toThrow(`cannot use the TLS key ${files.tlsKey}`);
});

test('a reload that fails leaves the old certificate in use', async () => {
  const files = await tlsFiles();
  const { broker, open } = await tlsBroker(files);
  await writeFile(files.tlsCert, 'half written');
  await expect(broker.reloadCertificates()).rejects.toThrow(/not in PEM format/);
  await open();
});

test('SIGHUP reloads the certificate on both ports, and keeps connections', async () => {
  const { tlsCert, tlsKey } = await tlsFiles();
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
