import { afterAll, beforeAll, expect, test } from 'vitest';
import { allRoutes } from '../../src/http/routes/all-routes.js';
import { startBroker } from '../../src/index.js';
import { openChannel } from '../support/broker.js';
import { ALL, addTenant, apiAs } from '../support/http.js';

const RANKS = ['none', 'impersonator', 'management', 'policymaker', 'monitoring', 'administrator'];
const ANY_MANAGER = ['management', 'policymaker', 'monitoring', 'administrator'];

/** Who may call what, stated apart from the route table. The first match counts. */
const EXPECTED = [
  [
    /^\w+ \/api\/(users|permissions|topic-permissions|user-limits|(dry-run\/)?definitions|backup)/,
    ['administrator'],
  ],
  [/^GET \/api\/vhosts\/:vhost\/(topic-)?permissions/, ['administrator']],
  [/^\w+ \/api\/parameters\/shovel|^(DELETE|POST) \/api\/shovels/, ['policymaker', 'administrator']],
  [/^(PUT|DELETE) \/api\/(vhosts|vhost-limits|operator-policies|parameters)/, ['administrator']],
  [/^POST \/api\/vhosts\/:vhost\/deletion/, ['administrator']],
  [/^DELETE \/api\/connections\/username/, ['administrator']],
  [/^(PUT|DELETE) \/api\/policies|^GET \/api\/parameters/, ['policymaker', 'administrator']],
  [/^POST \/api\/cluster\//, ['administrator']],
  [/^GET \/(api\/nodes|api\/cluster$|metrics)/, ['monitoring', 'administrator']],
  [/./, ANY_MANAGER],
];
/** These also need a permission in the vhost, which no tag stands in for. */
const NEEDS_PERMISSION =
  /^(PUT|POST|DELETE) \/api\/(queues|exchanges|bindings)|(browse|pending|unacked)$|\/trace\//;

const PARAMS = {
  id: 'thing',
  group: 'thing',
  name: 'thing',
  source: 'thing',
  destination: 'thing',
  key: '~',
  user: 'nobody',
  exchange: 'thing',
  limit: 'max-connections',
  node: 'thing',
  port: '1',
  protocol: 'amqp',
  within: '1',
  unit: 'days',
};
/** Valid for every route that a tenant may call, so that what is tested is the right and not the body. */
const BODY = {
  durable: true,
  routing_key: '',
  payload: '',
  payload_encoding: 'string',
  properties: {},
  count: 1,
  ackmode: 'ack_requeue_true',
  action: 'resume',
  destination: 'spare',
  message_id: 'thing',
  offset: 'first',
  pattern: '^$',
  definition: { 'max-length': 1 },
};
const SECRET = 'foreign-marker';

let broker: Awaited<ReturnType<typeof startBroker>>;

async function furnish(vhost) {
  const named = { vhost, name: 'thing', durable: true };
  await apiAs(broker).post('definitions', {
    vhosts: [{ name: vhost }],
    permissions: vhost === 'own' ? RANKS.map((user) => ({ user, vhost, ...ALL })) : [],
    queues: [named, { ...named, name: 'spare' }],
    exchanges: [named],
    bindings: ['queue', 'exchange'].map((destination_type) => ({
      vhost,
      source: 'thing',
      destination: 'thing',
      destination_type,
    })),
  });
}

beforeAll(async () => {
  broker = await startBroker({ ephemeral: true, amqpPort: 0, httpPort: 0, logLevel: 'silent' });
  const admin = apiAs(broker);
  for (const rank of RANKS)
    await admin.put(`users/${rank}`, { password: 'secret', tags: rank === 'none' ? '' : rank });
  const neighbour = await addTenant(broker, SECRET);
  const { channel } = await openChannel(neighbour);
  await channel.assertExchange(SECRET, 'fanout');
  await channel.assertQueue(SECRET);
  await channel.bindQueue(SECRET, SECRET, SECRET);
  await channel.consume(SECRET, () => {}, { consumerTag: SECRET });
  channel.publish(SECRET, '', Buffer.from(SECRET));
  await channel.waitForConfirms();
  await admin.put(`vhost-limits/${SECRET}/max-queues`, { value: 9 });
  for (const kind of ['policies', 'operator-policies']) await admin.put(`${kind}/${SECRET}/${SECRET}`, BODY);
  await admin.put(`parameters/shovel/${SECRET}/${SECRET}`, {
    value: { 'src-uri': 'amqp:///missing', 'src-queue': SECRET, 'dest-uri': 'amqp:///absent' },
  });
});
afterAll(() => broker.close());

function isAllowed(line, rank, vhost) {
  const [, ranks] = EXPECTED.find(([pattern]) => pattern.test(line));
  if (!ranks.includes(rank)) return false;
  if (vhost === 'own') return true;
  return (
    !NEEDS_PERMISSION.test(line) &&
    (rank === 'administrator' || (rank === 'monitoring' && line.startsWith('GET')))
  );
}

test.each(allRoutes(undefined).map(({ method, path }) => [method, path]))(
  '%s %s as every role, in its own vhost and another',
  async (method, path) => {
    const seen = {};
    const wanted = {};
    for (const vhost of path.includes(':vhost') ? ['own', 'other'] : ['own']) {
      for (const rank of RANKS) {
        if (method !== 'GET' || rank === 'none') await furnish(vhost);
        const url = path.replace(/:(\w+)/g, (_, name) => ({ ...PARAMS, vhost })[name]);
        const { status, text } = await apiAs(broker, `${rank}:secret`).call(
          method,
          url,
          method === 'PUT' || method === 'POST' ? BODY : undefined,
        );
        expect(status).not.toBe(500);
        if (rank !== 'monitoring' && rank !== 'administrator') expect(text).not.toContain(SECRET);
        seen[`${rank} in ${vhost}`] = status !== 401 && !text.includes('ACCESS_REFUSED');
        wanted[`${rank} in ${vhost}`] = isAllowed(`${method} ${path}`, rank, vhost);
        // An administrator who makes a vhost gets a permission in it.
        await apiAs(broker).call('DELETE', `permissions/other/${rank}`);
      }
      expect((await apiAs(broker, null).call(method, path.replace(/:\w+/g, 'x'))).status).toBe(401);
    }
    expect(seen).toEqual(wanted);
  },
);

test("a tenant's totals count nothing of another, whose vhost it cannot tell from a missing one", async () => {
  await furnish('own');
  const tenant = apiAs(broker, 'management:secret');
  const overview = await tenant.get('overview');
  expect(overview).toMatchObject({
    object_totals: { connections: 0, consumers: 0, queues: 2 },
    queue_totals: { messages_unacknowledged: 0 },
  });
  expect(overview.memory).toBeUndefined();
  expect((await tenant.call('GET', `queues/${SECRET}`)).text).toBe(
    (await tenant.call('GET', 'queues/missing')).text,
  );
});

test("only an administrator closes another user's connection", async () => {
  const [{ name }] = await apiAs(broker).get('connections');
  const statuses = [];
  for (const rank of ANY_MANAGER)
    statuses.push(
      (await apiAs(broker, `${rank}:secret`).call('DELETE', `connections/${encodeURIComponent(name)}`))
        .status,
    );
  expect(statuses).toEqual([401, 401, 401, 204]);
});
