import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openChannel, temporaryFolder, testBroker } from '../support/broker.js';
import { ALL, addTenant, apiAs } from '../support/http.js';
import { publishNumbered } from '../support/numbered.js';
import { shovelsOf } from '../support/shovels.js';

const A_TO_B = { 'src-queue': 'a', 'dest-queue': 'b' };

/** A policymaker's vhost, whose queue `a` has a message with guest's user id. */
async function setUp() {
  const broker = await testBroker();
  const tenant = await addTenant(broker, 'shop', 'policymaker');
  const { channel } = await openChannel({ url: `${broker.url}/shop` });
  await channel.assertQueue('a');
  await publishNumbered(channel, 'a', [1], { userId: 'guest' });
  const redrive = () => tenant.api.call('POST', 'shovels/vhost/shop/s/redrive', {});
  return { broker, channel, redrive, shovels: shovelsOf(broker, 'shop', tenant.api) };
}

test("a policymaker's shovel carries another user's user_id", async () => {
  const { channel, shovels } = await setUp();
  await shovels.put('s', { ...A_TO_B, 'dest-publish-properties': { delivery_mode: 2 } });
  await shovels.reaches('s', { forwarded: 1 });
  expect((await channel.get('b')).properties.userId).toBe('guest');
});

test("a policymaker can neither set another user's id, nor rewrite a message that has one", async () => {
  const { shovels } = await setUp();
  const setting = (properties) => ({ ...A_TO_B, 'dest-publish-properties': properties });
  expect((await shovels.attempt('s', setting({ user_id: 'guest' }))).status).toBe(401);
  await shovels.put('s', setting({ reply_to: 'mine' }));
  await shovels.reaches('s', { forwarded: 0, parked: 1, reason: expect.stringContaining('user_id') });
});

test("a policymaker cannot redrive another user's shovel, nor read its parked messages by taking it over", async () => {
  const { broker, shovels, redrive } = await setUp();
  await shovelsOf(broker, 'shop').put('s', { 'src-queue': 'a', 'dest-exchange': 'amq.fanout' });
  await shovels.reaches('s', { parked: 1 });
  expect((await redrive()).status).toBe(401);
  await apiAs(broker).put('permissions/shop/shop', { ...ALL, read: '^mine$' });
  await shovels.put('s', { 'src-queue': 'mine', 'dest-queue': 'b' });
  await shovels.reaches('s', { state: 'running' });
  expect((await redrive()).status).toBe(401);
  await apiAs(broker).put('permissions/shop/shop', ALL);
  expect((await redrive()).body).toEqual({ forwarded: 1, parked: 0 });
});

test("a policymaker's edit does not bring in what an administrator's shovel has collected elsewhere", async () => {
  const { broker, shovels } = await setUp();
  const far = await testBroker();
  await shovelsOf(broker, 'shop').put('s', {
    'src-uri': far.url,
    'src-exchange': 'amq.fanout',
    'dest-exchange': 'none',
  });
  await shovels.reaches('s', { state: 'terminated' });
  await apiAs(far).post('exchanges/%2F/amq.fanout/publish', {
    routing_key: '',
    payload: 'secret',
    payload_encoding: 'string',
    properties: {},
  });
  await shovels.put('s', A_TO_B);
  await shovels.reaches('s', { state: 'running', forwarded: 1 });
  expect(await apiAs(far).get('queues')).toMatchObject([{ messages: 1, consumers: 0 }]);
});

test('a shovel of the boot file runs where no administrator has rights, and lends them to nobody', async () => {
  const definitions = join(await temporaryFolder(), 'definitions.json');
  const value = { 'src-uri': 'amqp:///shop', 'dest-uri': 'amqp:///archive', ...A_TO_B };
  await writeFile(
    definitions,
    JSON.stringify({
      vhosts: [{ name: 'shop' }, { name: 'archive' }],
      users: [{ name: 'app', password: 'secret', tags: 'policymaker' }],
      permissions: [{ user: 'app', vhost: 'shop', ...ALL }],
      parameters: [{ vhost: 'shop', component: 'shovel', name: 's', value }],
    }),
  );
  const broker = await testBroker({ definitions });
  const shovels = shovelsOf(broker, 'shop', apiAs(broker, 'app:secret'));
  await shovels.reaches('s', { state: 'running' });
  const { channel } = await openChannel({ url: `amqp://app:secret@127.0.0.1:${broker.amqpPort}/shop` });
  await publishNumbered(channel, 'a', [1], { userId: 'app' });
  await shovels.reaches('s', { forwarded: 1 });
  await shovels.put('s', value);
  await shovels.reaches('s', {
    user: 'app',
    reason: expect.stringContaining("no access to vhost 'archive'"),
  });
});

test('a policymaker cannot redrive its own shovel through a login that only an administrator may name', async () => {
  const { broker, shovels, redrive } = await setUp();
  const value = {
    'src-uri': 'amqp:///shop',
    'src-queue': 'a',
    'dest-uri': 'amqp://guest@/%2F',
    'dest-exchange': 'amq.fanout',
  };
  await apiAs(broker).post('definitions', {
    parameters: [{ vhost: 'shop', component: 'shovel', name: 's', value, user: 'shop' }],
  });
  await shovels.reaches('s', { user: 'shop', parked: 1 });
  expect((await redrive()).status).toBe(401);
});
