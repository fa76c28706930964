import { once } from 'node:events';
import { rm, writeFile } from 'node:fs/promises';
import { connect as connectTcp, createServer } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { connectToPeer, createPeerServer, deriveKey } from '../../../src/cluster/peers/encryption.js';
import { api, GUEST_LOGIN, openChannel, temporaryFolder, testBroker, until } from '../../support/broker.js';
import { makeCertificate } from '../../support/certificates.js';
import {
  nodeOptions,
  numbersBelow,
  placementOf,
  publishNumbers,
  recordsIn,
  SECRET,
  takeNumbers,
  testEtcd,
} from '../../support/cluster.js';
import { LOGIN, requireLogin } from './etcd-rig.js';

const ALONE = { replicas: 1 };

function put(broker, path, body) {
  return fetch(`${broker.httpUrl}/api/${path}`, {
    method: 'PUT',
    headers: GUEST_LOGIN,
    body: JSON.stringify(body),
  });
}

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  return server.address().port;
}

test("a single node's folder seeds a cluster, and can leave it again", async () => {
  const [etcd, dataDir] = [await testEtcd(), await temporaryFolder()];
  const single = await testBroker({ dataDir });
  await put(single, 'users/ada', { password: 'pw', tags: 'monitoring' });
  await publishNumbers(single, 'jobs', 500);
  await single.close();

  const seed = await testBroker({ dataDir, ...nodeOptions(etcd, 'a') });
  const [b, c] = [await testBroker(nodeOptions(etcd, 'b')), await testBroker(nodeOptions(etcd, 'c'))];
  await until(async () => (await placementOf(etcd)).inSync.length === 3);
  await put(c, 'users/bob', { password: 'pw', tags: '' });
  await seed.close();
  expect((await api(b, 'users')).map(({ name }) => name)).toEqual(['ada', 'bob', 'guest']);
  expect(await takeNumbers(b, 'jobs')).toEqual(numbersBelow(500));

  await expect(testBroker({ dataDir })).rejects.toThrow("it is a cluster node's");
  await expect(testBroker({ dataDir, ...nodeOptions(etcd, 'other') })).rejects.toThrow('that of the node a');
  await rm(join(dataDir, 'cluster'));
  await expect(testBroker({ dataDir, ...nodeOptions(etcd, 'a') })).rejects.toThrow('has data of its own');
  const left = await testBroker({ dataDir });
  expect(await api(left, 'users/bob')).toMatchObject({ name: 'bob' });
  expect(await takeNumbers(left, 'jobs')).toEqual(numbersBelow(500));
});

test('a node refuses an etcd that has lost the cluster or gone back, and keeps its data', async () => {
  const [etcd, dataDir] = [await testEtcd(), await temporaryFolder()];
  const options = { dataDir, ...nodeOptions(etcd, 'a'), ...ALONE };
  const node = await testBroker(options);
  await publishNumbers(node, 'jobs', 3);
  await node.close();

  await expect(testBroker({ ...options, etcdPrefix: '/other' })).rejects.toThrow(
    'a cluster that this etcd does not have',
  );
  const { version } = await recordsIn(etcd, 'state/catalog/');
  await etcd.control('put', '/leveret/state/catalog/version', '{"sequence":1}');
  await expect(testBroker(options)).rejects.toThrow('etcd has lost changes');
  await etcd.control('put', '/leveret/state/catalog/version', JSON.stringify(version));
  expect(await takeNumbers(await testBroker(options), 'jobs')).toEqual([0, 1, 2]);
});

test('two nodes cannot have one name, and the one that is refused changes no setting', async () => {
  const etcd = await testEtcd();
  const first = await testBroker({ ...nodeOptions(etcd, 'a'), ...ALONE });
  await expect(testBroker({ ...nodeOptions(etcd, 'a'), replicas: 2 })).rejects.toMatchObject({
    code: 'CLUSTER_REFUSED',
  });
  expect(await api(first, 'cluster')).toMatchObject({ replicas: 1 });
  await publishNumbers(first, 'jobs', 1);
});

test('a cluster that began with one copy needs two in sync once it has more', async () => {
  const etcd = await testEtcd();
  const first = await testBroker({ ...nodeOptions(etcd, 'a'), ...ALONE });
  expect(await api(first, 'cluster')).toMatchObject({ replicas: 1, min_in_sync: 1 });
  await expect(testBroker({ ...nodeOptions(etcd, 'b'), minInSync: 2 })).rejects.toThrow('cannot be in sync');
  const second = await testBroker({ ...nodeOptions(etcd, 'b'), replicas: 3 });
  expect(await api(second, 'cluster')).toMatchObject({ replicas: 3, min_in_sync: 2 });
});

test('a node waits for etcd, goes on to its next address, and can be told to give up', async () => {
  const etcd = await testEtcd();
  const silent = `http://127.0.0.1:${await listening(createServer((socket) => socket.resume().on('error', () => {})))}`;
  await etcd.kill();
  const signal = AbortSignal.timeout(100);
  await expect(testBroker({ ...nodeOptions(etcd, 'a'), signal })).rejects.toMatchObject({
    name: 'TimeoutError',
  });
  const starting = testBroker({ ...nodeOptions(etcd, 'a'), ...ALONE, etcd: [silent, etcd.url] });
  await etcd.start();
  await publishNumbers(await starting, 'jobs', 1);
});

test("etcd's TLS, client certificates and login", async () => {
  const folder = await temporaryFolder();
  const authority = makeCertificate('authority');
  const [server, client] = [makeCertificate('etcd', authority), makeCertificate('client', authority)];
  const texts = {
    ca: authority.cert,
    serverCert: server.cert,
    serverKey: server.key,
    cert: client.cert,
    key: client.key,
  };
  const files = Object.fromEntries(Object.keys(texts).map((name) => [name, join(folder, name)]));
  for (const [name, text] of Object.entries(texts)) await writeFile(files[name], text);
  const etcd = await testEtcd({
    scheme: 'https',
    flags: [
      `--cert-file=${files.serverCert}`,
      `--key-file=${files.serverKey}`,
      `--trusted-ca-file=${files.ca}`,
      '--client-cert-auth',
    ],
  });
  await requireLogin(etcd, `--cacert=${files.ca}`, `--cert=${files.cert}`, `--key=${files.key}`);

  const options = {
    ...nodeOptions(etcd, 'a'),
    ...ALONE,
    etcdCa: files.ca,
    etcdCert: files.cert,
    etcdKey: files.key,
    ...LOGIN,
  };
  await expect(testBroker({ ...options, etcdPassword: 'wrong' })).rejects.toThrow('authentication failed');
  await expect(testBroker({ ...options, etcdPrefix: '/foreign' })).rejects.toThrow('permission denied');
  const node = await testBroker(options);
  await publishNumbers(node, 'jobs', 1);
  // A restart ends its token.
  await etcd.kill();
  await etcd.start();
  await until(async () => (await put(node, 'vhosts/later', {})).ok);
});

test('a node with another secret gets no copy, and keeps no new vhost closed', async () => {
  const etcd = await testEtcd();
  const node = await testBroker(nodeOptions(etcd, 'a'));
  await testBroker({ ...nodeOptions(etcd, 'stranger'), clusterSecret: 'not the same secret' });
  await testBroker(nodeOptions(etcd, 'b'));
  await publishNumbers(node, 'jobs', 1);
  expect(await placementOf(etcd)).toMatchObject({
    replicas: expect.arrayContaining(['stranger']),
    inSync: ['a', 'b'],
  });

  // It leads least, so it is the first choice for a new vhost.
  for (const vhost of ['one', 'two']) await put(node, `vhosts/${vhost}`, {});
  for (const vhost of ['one', 'two']) await publishNumbers({ url: `${node.url}/${vhost}` }, 'jobs', 1);
});

test('neither the secret nor the traffic is on the wire, and a certificate does not stand in for the secret', async () => {
  const key = await deriveKey(SECRET, 'id');
  const port = await listening(createPeerServer(key, (socket) => socket.on('error', () => {}).pipe(socket)));
  const seen = [];
  const tap = createServer((socket) => {
    const onward = connectTcp(port, '127.0.0.1');
    for (const side of [socket, onward]) side.on('data', (bytes) => seen.push(bytes)).on('error', () => {});
    socket.pipe(onward).pipe(socket);
  });
  const socket = connectToPeer(key, '127.0.0.1', await listening(tap));
  socket.write('a confirmed order');
  expect(String(await once(socket, 'data'))).toBe('a confirmed order');
  socket.destroy();
  for (const hidden of [SECRET, key, 'confirmed']) expect(Buffer.concat(seen).includes(hidden)).toBe(false);

  const { cert, key: privateKey } = makeCertificate('impostor');
  const impostor = await listening(createTlsServer({ cert, key: privateKey }));
  await expect(once(connectToPeer(key, '127.0.0.1', impostor), 'secureConnect')).rejects.toThrow();
  await expect(
    once(connectToPeer(await deriveKey(SECRET, 'other'), '127.0.0.1', port), 'secureConnect'),
  ).rejects.toThrow();
});

test('users are changed from any node, at once and with none lost, and a limit counts all nodes', async () => {
  const etcd = await testEtcd();
  const nodes = await Promise.all(['a', 'b', 'c'].map((name) => testBroker(nodeOptions(etcd, name))));
  await Promise.all(
    numbersBelow(12).map((number) =>
      put(nodes[number % 3], `users/u${number}`, { password_hash: '', tags: '' }),
    ),
  );
  for (const node of nodes) expect(await api(node, 'users')).toHaveLength(13);

  for (const vhost of ['one', 'two']) await put(nodes[0], `vhosts/${vhost}`, {});
  const leaders = await Promise.all(
    ['/', 'one', 'two'].map(async (vhost) => (await placementOf(etcd, vhost)).leader),
  );
  expect(leaders.sort()).toEqual(['a', 'b', 'c']);
  await put(nodes[1], 'user-limits/guest/max-connections', { value: 1 });
  const { closed } = await openChannel({ url: `${nodes[2].url}/one` });
  await until(() =>
    openChannel({ url: `${nodes[2].url}/two` }).then(
      ({ connection }) => connection.close(),
      () => true,
    ),
  );

  await fetch(`${nodes[0].httpUrl}/api/vhosts/one`, { method: 'DELETE', headers: GUEST_LOGIN });
  expect((await closed).code).toBe(320);
  await until(async () => Object.keys(await recordsIn(etcd, 'state/vhosts/')).length === 2);
});
