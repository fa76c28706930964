import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openChannel, temporaryFolder, testBroker } from '../support/broker.js';
import { ALL, addTenant, apiAs } from '../support/http.js';
import { publishNumbered } from '../support/numbered.js';
import { pluggedBroker } from '../support/plugins.js';
import { shovelsOf } from '../support/shovels.js';

const A_TO_B = { 'src-queue': 'a', 'dest-queue': 'b' };
const LOCAL = { 'src-uri': 'amqp://', 'dest-uri': 'amqp://', ...A_TO_B };
const PASSWORD = 'hush-hush';

test('a bad definition is refused with the reason, which quotes no password', async () => {
  const broker = await testBroker();
  for (const [value, reason] of [
    [{}, 'give src-queue or src-exchange'],
    [{ ...A_TO_B, 'src-exchange': 'x' }, 'not both'],
    [{ ...A_TO_B, 'dest-exchange': 'x' }, 'not both'],
    [{ 'src-protocol': 'amqp10', 'src-address': 'a' }, 'only amqp091'],
    [{ ...A_TO_B, 'dest-qeue': 'b' }, 'dest-qeue'],
    [{ ...A_TO_B, 'src-uri': [] }, 'src-uri'],
    [{ ...A_TO_B, 'src-uri': `http://u:${PASSWORD}@127.0.0.1` }, 'has the form'],
    [{ ...A_TO_B, 'src-uri': `amqp://localhost:1/${PASSWORD}@127.0.0.1` }, 'has the form'],
    [{ ...A_TO_B, 'src-uri': `amqp://u:${PASSWORD}%@127.0.0.1` }, 'encoded'],
    [{ ...A_TO_B, 'src-uri': 'amqp://u:****@127.0.0.1' }, 'stands only for'],
    [{ ...A_TO_B, 'src-prefetch-count': 70_000 }, 'from 0 to 65535'],
    [{ ...A_TO_B, 'ack-mode': 'no-ack', 'src-delete-after': 3 }, 'no-ack'],
    [{ ...A_TO_B, 'dest-publish-properties': { delivery_mode: 3 } }, 'delivery_mode'],
  ]) {
    const { status, body } = await shovelsOf(broker).attempt('s', value);
    expect([status, body.reason]).toEqual([400, expect.stringContaining(reason)]);
    expect(body.reason).not.toContain(PASSWORD);
  }
  expect(await apiAs(broker).get('shovels')).toEqual([]);
});

test('a password shows only in the export, and survives an edit of what is shown', async () => {
  const [{ broker, log }, far] = [await pluggedBroker([]), await testBroker()];
  const [api, shovels] = [apiAs(broker), shovelsOf(broker)];
  const uri = `amqp://ada:${PASSWORD}@127.0.0.1:${far.amqpPort}?password=${PASSWORD}`;
  await shovels.put('s', { ...A_TO_B, 'src-uri': 'amqp://guest:unneeded@', 'dest-uri': [uri] });
  await shovels.reaches('s', { state: 'terminated', reason: expect.stringContaining('ACCESS_REFUSED') });
  for (const path of [
    'shovels',
    'parameters',
    'parameters/shovel',
    'parameters/shovel/%2F',
    'connections',
    '/metrics',
  ])
    expect(await api.call('GET', path)).toMatchObject({
      status: 200,
      text: expect.not.stringContaining(PASSWORD),
    });
  expect(log).toContainEqual(expect.objectContaining({ shovel: 's', msg: 'shovel has stopped' }));
  expect(JSON.stringify(log)).not.toContain(PASSWORD);

  await apiAs(far).put('users/ada', { password: PASSWORD });
  await apiAs(far).put('permissions/%2F/ada', ALL);
  const { value } = await api.get('parameters/shovel/%2F/s');
  expect((await shovels.attempt('s', { ...value, 'dest-queue': 'c' })).status).toBe(204);
  await shovels.reaches('s', { state: 'running', dest_queue: 'c' });
  const moved = value['dest-uri'][0].replace(far.amqpPort, broker.amqpPort);
  expect((await shovels.attempt('s', { ...value, 'dest-uri': moved })).status).toBe(400);
  expect((await api.get('definitions')).parameters).toMatchObject([
    { component: 'shovel', value: { 'src-uri': 'amqp://guest@', 'dest-uri': [uri] } },
  ]);
  expect((await api.call('GET', '/metrics')).text).toContain('leveret_shovel_up{vhost="/",shovel="s"} 1');
});

test("a tenant's shovel stays on this broker, and has the tenant's permissions as they change", async () => {
  const broker = await testBroker();
  const admin = apiAs(broker);
  const tenant = await addTenant(broker, 'shop', 'policymaker');
  const shovels = shovelsOf(broker, 'shop', tenant.api);
  for (const uri of [broker.url, ['amqp:///shop', broker.url], 'amqp://guest@/shop'])
    expect((await shovels.attempt('s', { ...A_TO_B, 'dest-uri': uri })).status).toBe(401);

  await shovels.put('s', { ...A_TO_B, 'src-uri': 'amqp://' });
  await shovels.reaches('s', { reason: "source amqp://: user 'shop' has no access to vhost '/'" });
  await shovels.put('s', A_TO_B);
  await shovels.reaches('s', { state: 'running', user: 'shop' });
  expect(await tenant.api.get('connections')).toMatchObject([{ user: 'shop' }, { user: 'shop' }]);

  const [{ name }] = await tenant.api.get('channels');
  expect(await tenant.api.get(`channels/${encodeURIComponent(name)}`)).toMatchObject({ user: 'shop' });

  await admin.put('permissions/shop/shop', { ...ALL, write: '' });
  await publishNumbered((await openChannel({ url: `${broker.url}/shop` })).channel, 'a', [1]);
  await shovels.reaches('s', { forwarded: 0, reason: expect.stringContaining('write access') });
  await admin.put('permissions/shop/shop', ALL);
  await shovels.reaches('s', { forwarded: 1 });
  await admin.delete('users/shop');
  await shovelsOf(broker, 'shop').reaches('s', { reason: expect.stringContaining("'shop' does not exist") });
});

test('a user whom a plugin let in can own a shovel', async () => {
  const plugin = {
    name: 'directory',
    authenticator: {
      byPassword: ({ username }) => (username === 'ada' ? { tags: ['policymaker'] } : 'pass'),
    },
    authoriser: { vhost: () => 'allow', resource: () => 'allow' },
  };
  const { broker } = await pluggedBroker([plugin]);
  const shovels = shovelsOf(broker, '/', apiAs(broker, 'ada:any'));
  await shovels.put('s', A_TO_B);
  await shovels.reaches('s', { state: 'running', user: 'ada' });
});

test('an export brings a shovel back with its owner, after its queues, and lists those that cannot run', async () => {
  const [broker, copy] = [await testBroker(), await testBroker()];
  const tenant = await addTenant(broker, 'shop', 'policymaker');
  await tenant.api.put('queues/shop/b', { durable: true, arguments: { 'x-max-length': 5 } });
  await shovelsOf(broker, 'shop', tenant.api).put('s', A_TO_B);
  const file = await apiAs(broker).get('definitions');
  const foreign = { vhost: '/', component: 'shovel' };
  file.parameters.push(
    { ...foreign, name: 'plain', value: LOCAL },
    { ...foreign, name: 'newer', value: { ...LOCAL, 'dest-protocol': 'amqp10' } },
  );
  expect((await apiAs(copy).post('definitions', file)).not_applied).toMatchObject([
    { name: 'newer', reason: expect.stringContaining('only amqp091') },
  ]);
  await shovelsOf(copy, 'shop').reaches('s', { state: 'running', user: 'shop' });
  await shovelsOf(copy).reaches('plain', { state: 'running', user: 'guest' });
  expect((await apiAs(copy).get('queues/shop/b')).arguments).toEqual({ 'x-max-length': 5 });
});

test('a shovel in the file of the start runs as an administrator of its vhost', async () => {
  const definitions = join(await temporaryFolder(), 'definitions.json');
  await writeFile(
    definitions,
    JSON.stringify({ parameters: [{ component: 'shovel', name: 's', value: LOCAL }] }),
  );
  await shovelsOf(await testBroker({ definitions })).reaches('s', { state: 'running', user: 'guest' });
});

test('a key that the file of the start changes takes the place of the old one', async () => {
  const [dataDir, definitions] = [await temporaryFolder(), join(await temporaryFolder(), 'definitions.json')];
  for (const key of ['old', 'new']) {
    const value = { ...LOCAL, 'src-queue': undefined, 'src-exchange': 'amq.topic', 'src-exchange-key': key };
    await writeFile(definitions, JSON.stringify({ parameters: [{ component: 'shovel', name: 's', value }] }));
    const broker = await testBroker({ dataDir, definitions });
    await shovelsOf(broker).reaches('s', { state: 'running' });
    expect(await apiAs(broker).get('exchanges/%2F/amq.topic/bindings/source')).toMatchObject([
      { routing_key: key },
    ]);
    await broker.close();
  }
});
