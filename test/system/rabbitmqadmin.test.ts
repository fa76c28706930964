import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { connect } from 'amqplib';
import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { amqpUrlFor, FULL_RIGHTS } from '../../conformance/support/api.ts';
import { unique } from '../../conformance/support/names.ts';
import { hashedPassword } from '../../conformance/support/password-hash.ts';
import { eventually } from '../../conformance/support/wait.ts';
import { useBroker } from './broker.ts';

const RABBITMQADMIN = '/usr/bin/rabbitmqadmin';
const GUEST = { name: 'guest', password: 'guest' };

const broker = useBroker();
let folder: string;
let vhost: string;

/** Runs a command in the test's vhost and gives what it printed. Each field becomes `name=value`. */
async function admin(command: string, fields = {}, input = '') {
  const { hostname, port } = new URL(broker.httpUrl);
  const pairs = Object.entries(fields).map(
    ([name, value]) => `${name}=${typeof value === 'string' ? value : JSON.stringify(value)}`,
  );
  const args = [`--host=${hostname}`, `--port=${port}`, `--vhost=${vhost}`, ...command.split(' '), ...pairs];
  // Its own home, so that no ~/.rabbitmqadmin.conf applies.
  const running = promisify(execFile)(RABBITMQADMIN, args, {
    cwd: folder,
    env: { HOME: folder, LANG: 'C.UTF-8' },
  });
  running.child.stdin.end(input || undefined);
  return (await running).stdout.trim();
}

const json = async (command: string, fields = {}) =>
  JSON.parse(await admin(`--format=raw_json ${command}`, fields));
const listOwn = async (kind: string) => (await json(`list ${kind}`)).filter((item) => item.vhost === vhost);

/** The rows of the default output, as objects. */
async function table(command: string, fields = {}) {
  const lines = (await admin(command, fields)).split('\n').filter((line) => line.startsWith('|'));
  const [head, ...rows] = lines.map((line) =>
    line
      .slice(1, -1)
      .split('|')
      .map((cell) => cell.trim()),
  );
  return rows.map((cells) => Object.fromEntries(head.map((column, index) => [column, cells[index]])));
}

async function declareTopology() {
  await admin('declare exchange', { name: 'events', type: 'topic' });
  await admin('declare queue', { name: 'orders' });
  await admin('declare binding', { source: 'events', destination: 'orders', routing_key: 'order.*' });
}

beforeAll(async () => {
  if (!existsSync(RABBITMQADMIN))
    throw new Error(`No ${RABBITMQADMIN}. Run scripts/install-system-packages.sh`);
  if (!broker.httpUrl) throw new Error('Set HTTP_URL beside AMQP_URL');
  folder = await mkdtemp(join(tmpdir(), 'leveret-rabbitmqadmin-'));
});
afterAll(() => folder && rm(folder, { recursive: true, force: true }));

beforeEach(async () => {
  vhost = unique('admin');
  await admin('declare vhost', { name: vhost });
});
afterEach(() => admin('delete vhost', { name: vhost }));

test('show overview, list nodes and list vhosts fill their default columns', async () => {
  await admin('declare queue', { name: 'q' });
  const digits = expect.stringMatching(/^\d+$/);
  await eventually(() => table('show overview')).toEqual([
    {
      rabbitmq_version: expect.stringMatching(/^\d+\.\d+\.\d+$/),
      cluster_name: expect.stringMatching(/./),
      'queue_totals.messages': digits,
      'object_totals.queues': digits,
    },
  ]);
  expect(await table('list nodes')).toEqual([
    { name: expect.stringMatching(/./), type: 'disc', mem_used: digits },
  ]);
  await eventually(() => table('list vhosts')).toContainEqual({ name: vhost, messages: '0' });
});

test('an exchange is declared, listed and deleted', async () => {
  const exchange = { name: 'x', type: 'fanout', durable: false, internal: true, arguments: { note: 'mine' } };
  expect(await admin('declare exchange', exchange)).toBe('exchange declared');
  expect(await table('list exchanges')).toContainEqual({ name: 'x', type: 'fanout' });
  expect(await json('list exchanges')).toContainEqual(expect.objectContaining(exchange));
  expect(await admin('delete exchange', { name: 'x' })).toBe('exchange deleted');
  expect(await table('list exchanges name')).not.toContainEqual({ name: 'x' });
});

test('queues are declared, listed in order and deleted', async () => {
  await admin('declare queue', { name: 'a b/é', durable: false, arguments: { 'x-max-length': 5 } });
  await admin('declare queue', { name: 'z', queue_type: 'quorum' });
  expect(await json('--sort=name --sort-reverse list queues name type durable arguments')).toEqual([
    { name: 'z', type: 'quorum', durable: true, arguments: { 'x-queue-type': 'quorum' } },
    { name: 'a b/é', type: 'classic', durable: false, arguments: { 'x-max-length': 5 } },
  ]);
  await admin('delete queue', { name: 'a b/é' });
  await eventually(() => table('list queues')).toEqual([{ name: 'z', messages: '0' }]);
});

test('bindings are declared, listed and deleted', async () => {
  await declareTopology();
  const toExchange = { source: 'amq.fanout', destination: 'events', destination_type: 'exchange' };
  await admin('declare binding', toExchange);
  const implicit = { source: '', destination: 'orders', routing_key: 'orders' };
  expect(await table('list bindings')).toEqual([
    implicit,
    { source: 'amq.fanout', destination: 'events', routing_key: '' },
    { source: 'events', destination: 'orders', routing_key: 'order.*' },
  ]);
  const { source, destination, destination_type, properties_key } = (await json('list bindings')).at(-1);
  await admin('delete binding', { source, destination, destination_type, properties_key });
  await admin('delete binding', toExchange);
  expect(await table('list bindings')).toEqual([implicit]);
});

test.for([
  { by: 'password', secret: { password: 'secret' } },
  { by: 'hash', secret: hashedPassword('secret', 'sha512') },
])('a user with a $by gets permissions, and loses them', async ({ secret }) => {
  const user = unique('user');
  const declareAsUser = () => admin(`--username=${user} --password=secret declare queue`, { name: 'q' });
  await admin('declare user', { name: user, tags: 'management', ...secret });
  await admin('declare permission', { vhost, user, ...FULL_RIGHTS });
  expect(await table('list users')).toContainEqual(
    expect.objectContaining({ name: user, tags: 'management' }),
  );
  expect(await table('list permissions')).toContainEqual({ vhost, user, ...FULL_RIGHTS });
  expect(await declareAsUser()).toBe('queue declared');
  await admin('delete permission', { vhost, user });
  await expect(declareAsUser()).rejects.toThrow('*** Access refused');
  await admin('delete user', { name: user });
  expect(await json('list users name')).not.toContainEqual({ name: user });
});

test.for([
  ['policy', 'policies'],
  ['operator_policy', 'operator_policies'],
])('%s is declared, listed and deleted', async ([kind, plural]) => {
  const policy = {
    name: 'p',
    pattern: '^q',
    definition: { 'max-length': 5 },
    priority: 2,
    'apply-to': 'queues',
  };
  await admin(`declare ${kind}`, policy);
  expect(await listOwn(plural)).toEqual([{ vhost, ...policy }]);
  await admin(`delete ${kind}`, { name: 'p' });
  expect(await listOwn(plural)).toEqual([]);
});

test('a vhost limit is declared, enforced, listed and deleted', async () => {
  await admin('declare vhost_limit', { vhost, name: 'max-queues', value: 0 });
  await expect(admin('declare queue', { name: 'q' })).rejects.toThrow('queue limit');
  expect(await listOwn('vhost_limits')).toEqual([{ vhost, value: { 'max-queues': 0 } }]);
  await admin('delete vhost_limit', { vhost, name: 'max-queues' });
  expect(await admin('declare queue', { name: 'q' })).toBe('queue declared');
});

test('a vhost limit is also a parameter', async () => {
  const parameter = { component: 'vhost-limits', name: 'limits' };
  const value = { 'max-queues': 3 };
  await admin('declare parameter', { ...parameter, value });
  expect(await listOwn('parameters')).toEqual([{ vhost, ...parameter, value }]);
  expect(await listOwn('vhost_limits')).toEqual([{ vhost, value }]);
  await admin('delete parameter', parameter);
  expect(await listOwn('parameters')).toEqual([]);
});

test('messages are published, got and purged', async () => {
  await declareTopology();
  const message = { exchange: 'events', routing_key: 'order.new' };
  const properties = { delivery_mode: 2, headers: { attempt: 1 } };
  expect(await admin('publish', { ...message, payload: 'héllo', properties })).toBe('Message published');
  expect(await admin('publish', { routing_key: 'orders' }, 'from a pipe')).toBe('Message published');
  expect(await admin('publish', { routing_key: 'nowhere', payload: 'lost' })).toBe(
    'Message published but NOT routed',
  );

  expect(await table('get', { queue: 'orders' })).toMatchObject([
    { ...message, payload: 'héllo', message_count: '1', redelivered: 'False' },
  ]);
  expect(await json('get', { queue: 'orders', ackmode: 'ack_requeue_false' })).toMatchObject([
    { payload: 'héllo', properties, redelivered: true },
  ]);
  await admin('get', { queue: 'orders', payload_file: 'payload' });
  expect(await readFile(join(folder, 'payload'), 'utf8')).toBe('from a pipe');

  await eventually(() => table('list queues')).toEqual([{ name: 'orders', messages: '1' }]);
  expect(await admin('purge queue', { name: 'orders' })).toBe('queue purged');
  expect(await json('get', { queue: 'orders', count: 5 })).toEqual([]);
});

test('a connection is listed with its channel and consumer, and closed', async () => {
  await admin('declare queue', { name: 'q' });
  const connection = await connect(amqpUrlFor(broker.url, GUEST, vhost));
  onTestFinished(() => connection.close().catch(() => {}));
  const closed = once(connection, 'close');
  await (await connection.createChannel()).consume('q', () => {}, { consumerTag: 'mine' });

  await eventually(() => listOwn('connections')).toHaveLength(1);
  const [{ name }] = await listOwn('connections');
  await eventually(() => table('list connections')).toContainEqual({ name, user: 'guest', channels: '1' });
  await eventually(() => table('list channels')).toContainEqual({ name: `${name} (1)`, user: 'guest' });
  await eventually(() => table('list consumers')).toMatchObject([
    { consumer_tag: 'mine', ack_required: 'True' },
  ]);
  expect(await admin('close connection', { name })).toBe('connection closed');
  expect(await closed).toMatchObject([{ code: 320 }]);
});

test.for([
  { scope: 'one vhost', option: '' },
  { scope: 'the whole broker', option: '--vhost= ' },
])('an export of $scope brings a deleted vhost back', async ({ option }) => {
  await declareTopology();
  await admin(`${option}export definitions.json`);
  await admin('delete vhost', { name: vhost });
  if (!option) await admin('declare vhost', { name: vhost });
  expect(await admin(`${option}import definitions.json`)).toMatch(/^Uploaded definitions/);
  await admin('publish', { exchange: 'events', routing_key: 'order.new', payload: 'routed' });
  expect(await json('get', { queue: 'orders' })).toMatchObject([{ payload: 'routed' }]);
});

test('failures are worded from the answer', async () => {
  await admin('declare queue', { name: 'q' });
  await expect(admin('declare queue', { name: 'q', durable: false })).rejects.toThrow(
    "*** inequivalent arg 'durable' for queue 'q'",
  );
  await expect(admin('delete queue', { name: 'missing' })).rejects.toThrow('*** Not found');
  await expect(admin('--password=wrong list queues')).rejects.toThrow('*** Access refused');
});
