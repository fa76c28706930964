import { once } from 'node:events';
import { readdir } from 'node:fs/promises';
import { request } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bytesIn, openChannel, temporaryFolder, testBroker } from '../support/broker.js';
import { addTenant, apiAs, path } from '../support/http.js';
import { publishNumbered, range } from '../support/numbered.js';

const NAMES = [
  '../x',
  '..',
  '__proto__',
  'constructor',
  'Shop',
  'shop',
  'a/b',
  '%2F',
  'a b?#',
  'nul\0',
  '漢'.repeat(85),
];

test('any name is a safe vhost, user and queue name, also across a restart', async () => {
  const root = await temporaryFolder();
  const dataDir = join(root, 'data');
  const first = await testBroker({ dataDir });
  for (const [index, name] of NAMES.entries()) {
    const { api } = await addTenant(first, name);
    await api.put(path`queues/${name}/${name}`, { durable: true, arguments: JSON.parse('{"__proto__": 1}') });
    const message = {
      routing_key: name,
      payload: String(index),
      payload_encoding: 'string',
      properties: { delivery_mode: 2 },
    };
    await api.post(path`exchanges/${name}/amq.default/publish`, message);
  }
  await first.close();

  const admin = apiAs(await testBroker({ dataDir }));
  for (const [index, name] of NAMES.entries()) {
    expect((await admin.call('GET', path`queues/${name}/${name}`)).text).toContain(
      '"arguments":{"__proto__":1}',
    );
    expect((await admin.get(path`queues/${name}/${name}/browse`)).items).toMatchObject([
      { payload: String(index) },
    ]);
  }
  expect(await readdir(root)).toEqual(['data']);
});

test('deleting a vhost closes its clients and removes its data and permissions', async () => {
  const dataDir = await temporaryFolder();
  const broker = await testBroker({ dataDir, memoryBudget: '1MiB' });
  const admin = apiAs(broker);
  const { channel, closed } = await openChannel(await addTenant(broker, 'shop'));
  await admin.put('topic-permissions/shop/shop', { exchange: 'amq.topic', write: '', read: '' });
  await channel.assertQueue('work');
  await publishNumbered(
    channel,
    'work',
    range(0, 5000),
    (number) => ({ persistent: number % 2 === 0 }),
    1000,
  );

  await admin.delete('vhosts/shop');
  expect((await closed).message).toContain("vhost 'shop' is deleted");
  expect(await bytesIn(dataDir)).toBeLessThan(50_000);
  expect((await admin.get('overview')).memory.used).toBe(0);
  await admin.put('vhosts/shop');
  expect([
    await admin.get('queues'),
    await admin.get('users/shop/permissions'),
    await admin.get('topic-permissions'),
  ]).toEqual([[], [], []]);
});

test.each([
  ['localhost:15672', 200],
  ['127.0.0.1', 200],
  ['[::1]:15672', 200],
  ['rebound.example:15672', 401],
  ['localhost.example', 401],
  ['127.0.0.1.example', 401],
])('guest under the host name %s gets %i, and other users are let in', async (host, status) => {
  const broker = await testBroker();
  const { api } = await addTenant(broker, 'shop');
  expect((await apiAs(broker).call('GET', 'whoami', undefined, { host })).status).toBe(status);
  expect((await api.call('GET', 'whoami', undefined, { host })).status).toBe(200);
});

test.each([{ origin: 'https://other.example' }, { origin: 'null' }, { 'sec-fetch-site': 'cross-site' }])(
  'a request with %j changes nothing',
  async (headers) => {
    const admin = apiAs(await testBroker());
    const answer = await admin.call('POST', 'definitions', { vhosts: [{ name: 'planted' }] }, headers);
    expect([answer.status, answer.headers['access-control-allow-origin']]).toEqual([401, undefined]);
    expect(await admin.get('vhosts')).toHaveLength(1);
  },
);

test('the health check for containers needs no login', async () => {
  expect(await apiAs(await testBroker(), null).get('/healthz')).toEqual({ status: 'ok' });
});

test('a user who has lost a vhost learns nothing more on an open connection', async () => {
  const broker = await testBroker();
  const { channel } = await openChannel(await addTenant(broker, 'shop'));
  await channel.assertQueue('work');
  await apiAs(broker).delete('permissions/shop/shop');
  await expect(channel.checkQueue('work')).rejects.toThrow(/ACCESS_REFUSED/);
});

test('a request that was opened with a password that has since changed is refused', async () => {
  const broker = await testBroker();
  await addTenant(broker, 'shop', 'administrator');
  const headers = { expect: '100-continue' };
  const slow = request(`${broker.httpUrl}/api/vhosts/late`, { method: 'PUT', auth: 'shop:secret', headers });
  await once(slow, 'continue');
  await apiAs(broker).put('users/shop', { password: 'another' });
  const [response] = await once(slow.end('{}'), 'response');
  expect(response.resume().statusCode).toBe(401);
});
