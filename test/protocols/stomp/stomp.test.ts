import { expect, test } from 'vitest';
import { openChannel, temporaryFolder, testBroker, until } from '../../support/broker.js';
import { collect } from '../../support/deliveries.js';
import { addTenant, apiAs } from '../../support/http.js';
import { captureLog } from '../../support/log.js';
import { rawStomp, stompClient } from '../../support/stomp.js';

const start = (options = {}) => testBroker({ stompPort: 0, ...options });
const bodies = (messages) => messages.map(({ body }) => body);
const depthOf = async (broker, name = 'work') => {
  const { messages_ready, messages_unacknowledged } = await apiAs(broker).get(`queues/%2F/${name}`);
  return [messages_ready, messages_unacknowledged];
};
const WORK = { destination: '/queue/work' };

async function withMessages(texts, subscription, hello = {}) {
  const broker = await start();
  const client = await stompClient(broker, hello);
  for (const text of texts) client.send('SEND', WORK, text);
  await client.call('SUBSCRIBE', { ...WORK, id: 's', ...subscription });
  return { broker, client };
}

test('each kind of destination reaches AMQP, and is named so on the way back', async () => {
  const broker = await start();
  const { channel } = await openChannel(broker);
  await channel.assertQueue('a/b');
  const client = await stompClient(broker);
  const cases = [
    ['/amq/queue/a%2Fb', '/queue/a%2Fb', '', 'a/b'],
    ['/queue/made', '/queue/made', '', 'made'],
    ['/topic/x.*', '/topic/x.y', 'amq.topic', 'x.y'],
    ['/exchange/amq.direct/k', '/exchange/amq.direct/k', 'amq.direct', 'k'],
    ['/exchange/amq.fanout', '/exchange/amq.fanout', 'amq.fanout', ''],
  ];
  for (const [destination, named, exchange, key] of cases) {
    await client.call('SUBSCRIBE', { destination, id: destination });
    channel.publish(exchange, key, Buffer.from('from AMQP'));
    expect(await client.next('MESSAGE')).toMatchObject({
      body: 'from AMQP',
      headers: { subscription: destination, destination: named },
    });
    client.send('SEND', { destination: named }, 'from STOMP');
    expect((await client.next('MESSAGE')).body).toBe('from STOMP');
  }
  await client.call('DISCONNECT');
  expect(await apiAs(broker).get('queues?columns=name,durable')).toEqual([
    { name: 'a/b', durable: true },
    { name: 'made', durable: true },
  ]);
});

test('headers become properties and back, escaped, and a body may have NULs', async () => {
  const broker = await start();
  const { channel } = await openChannel(broker);
  const client = await stompClient(broker);
  const headers = {
    'content-type': 'a/b',
    persistent: 'true',
    priority: '3',
    timestamp: '12',
    'amqp-message-id': 'm',
    'a\\cb': 'c\\n\\r\\\\ ',
  };
  await client.call('SEND', { ...WORK, ...headers, 'content-length': 3, 'x-max-length': 5 }, 'a\0\xff');
  const message = await channel.get('work');
  expect([...message.content]).toEqual([0x61, 0, 0xff]);
  expect(message.properties).toMatchObject({
    contentType: 'a/b',
    deliveryMode: 2,
    priority: 3,
    timestamp: 12,
    messageId: 'm',
  });
  expect(message.properties.headers).toEqual({ 'a:b': 'c\n\r\\ ', 'x-max-length': '5' });
  expect((await apiAs(broker).get('queues/%2F/work')).arguments).toEqual({ 'x-max-length': 5 });
  channel.nack(message);
  await client.call('SUBSCRIBE', { ...WORK, id: 's' });
  expect(await client.next('MESSAGE')).toMatchObject({
    body: 'a\0\xff',
    headers: { ...headers, redelivered: 'true' },
  });
});

test("a publisher's headers cannot forge a frame's, in 1.0 either", async () => {
  const { broker, client } = await withMessages([], {}, { 'accept-version': '1.0' });
  const { channel } = await openChannel(broker);
  channel.sendToQueue('work', Buffer.from('body'), {
    headers: { 'content-length': 1, subscription: 'other', note: 'a:b\nack:1\0' },
  });
  const { headers, body } = await client.next('MESSAGE');
  expect([body, headers.subscription, headers.ack, headers.note.slice(0, 10)]).toEqual([
    'body',
    's',
    undefined,
    'a:b\\nack:1',
  ]);
});

test.each([
  ['1.0', 'message-id'],
  ['1.1', 'message-id'],
  ['1.2', 'id'],
])('in %s a client ack covers what came before in its own subscription only', async (version, name) => {
  const { broker, client } = await withMessages([], { ack: 'client' }, { 'accept-version': version });
  await client.call('SUBSCRIBE', { destination: '/queue/other', id: 'o', ack: 'client' });
  client.send('SEND', { destination: '/queue/other' }, 'other');
  for (const text of 'abc') client.send('SEND', WORK, text);
  const [, , second] = await client.take(4);
  await client.call('ACK', { [name]: second.headers[version === '1.2' ? 'ack' : 'message-id'] });
  expect([await depthOf(broker), await depthOf(broker, 'other')]).toEqual([
    [0, 1],
    [0, 1],
  ]);
});

test('individual acks, nacks and prefetch, also after the subscription has ended', async () => {
  const { broker, client } = await withMessages('abcd', { ack: 'client-individual', 'prefetch-count': 2 });
  const [a, b] = await client.take(2);
  expect(await depthOf(broker)).toEqual([2, 2]);
  client.send('NACK', { id: b.headers.ack });
  const again = await client.next('MESSAGE');
  expect([again.body, again.headers.redelivered]).toEqual(['b', 'true']);
  client.send('NACK', { id: again.headers.ack, requeue: false });
  expect((await client.next('MESSAGE')).body).toBe('c');
  await client.call('UNSUBSCRIBE', { id: 's' });
  await client.call('ACK', { id: a.headers.ack });
  expect(await depthOf(broker)).toEqual([1, 1]);
  await client.call('DISCONNECT');
  expect(await depthOf(broker)).toEqual([2, 0]);
});

test('a transaction applies its sends and acks together, or not at all', async () => {
  const { broker, client } = await withMessages('a', { ack: 'client' });
  const [{ headers }] = await client.take(1);
  for (const [transaction, end, work, out] of [
    ['one', 'ABORT', [0, 1], [0, 0]],
    ['two', 'COMMIT', [0, 0], [1, 0]],
  ]) {
    client.send('BEGIN', { transaction });
    client.send('SEND', { destination: '/queue/out', transaction }, 'result');
    await client.call('ACK', { id: headers.ack, transaction });
    expect([await depthOf(broker), await depthOf(broker, 'out')]).toEqual([
      [0, 1],
      [0, 0],
    ]);
    await client.call(end, { transaction });
    expect([await depthOf(broker), await depthOf(broker, 'out')]).toEqual([work, out]);
  }
  client.send('SEND', WORK, 'b');
  const [held] = await client.take(1);
  client.send('BEGIN', { transaction: 'lost' });
  await client.call('ACK', { id: held.headers.ack, transaction: 'lost' });
  client.socket.destroy();
  await until(async () => (await depthOf(broker))[0] === 1);
});

test('a reply comes back through a temporary queue, from STOMP and from AMQP', async () => {
  const broker = await start();
  const [asker, server] = [await stompClient(broker), await stompClient(broker)];
  await server.call('SUBSCRIBE', { ...WORK, id: 's' });
  asker.send('SEND', { ...WORK, 'reply-to': '/temp-queue/answers' }, '?');
  server.send('SEND', { destination: (await server.next('MESSAGE')).headers['reply-to'] }, 'from STOMP');
  expect(await asker.next('MESSAGE')).toMatchObject({
    body: 'from STOMP',
    headers: { subscription: '/temp-queue/answers' },
  });
  const { channel } = await openChannel(broker);
  await channel.assertQueue('rpc');
  await collect(channel, 'rpc', ({ properties }) =>
    channel.sendToQueue(properties.replyTo, Buffer.from('from AMQP')),
  );
  asker.send('SEND', { destination: '/amq/queue/rpc', 'reply-to': '/temp-queue/answers' }, '?');
  expect((await asker.next('MESSAGE')).body).toBe('from AMQP');
});

test("a durable subscription has RabbitMQ's name, lasts through a restart, and can be deleted", async () => {
  const dataDir = await temporaryFolder();
  const before = await start({ dataDir });
  const durable = { destination: '/topic/a.b', id: 'd1', durable: true, 'auto-delete': false };
  const first = await stompClient(before);
  await first.call('SUBSCRIBE', durable);
  await first.call('UNSUBSCRIBE', { id: 'd1' });
  await first.call('SEND', { destination: '/topic/a.b', persistent: true }, 'kept');
  await before.close();
  expect((await first.next('ERROR')).headers.message).toContain('CONNECTION_FORCED');

  const broker = await start({ dataDir });
  expect(await apiAs(broker).get('queues')).toMatchObject([
    { name: 'stomp-subscription-XgRMsA4jzAZ25aKHgFBS3g' },
  ]);
  const client = await stompClient(broker);
  await client.call('SUBSCRIBE', durable);
  expect(bodies(await client.take(1))).toEqual(['kept']);
  await client.call('UNSUBSCRIBE', durable);
  expect(await apiAs(broker).get('queues')).toEqual([]);
});

test('a stream is read from an offset', async () => {
  const client = await stompClient(await start());
  for (const text of 'abc') await client.call('SEND', { ...WORK, 'x-queue-type': 'stream' }, text);
  await client.call('SUBSCRIBE', {
    ...WORK,
    id: 's',
    ack: 'client',
    'prefetch-count': 9,
    'x-stream-offset': 'offset=1',
  });
  expect((await client.take(2)).map(({ body, headers }) => body + headers['x-stream-offset'])).toEqual([
    'b1',
    'c2',
  ]);
});

test('a consumer group with x-group-auto-delete goes with its last subscription', async () => {
  const broker = await start();
  const client = await stompClient(broker);
  const groups = async () => (await apiAs(broker).get('queues/%2F/work/groups')).map(({ name }) => name);
  const member = { ...WORK, 'x-queue-type': 'stream', ack: 'client', 'prefetch-count': 9 };
  await client.call('SUBSCRIBE', { ...member, id: 'a', 'x-consumer-group': 'kept' });
  await client.call('SUBSCRIBE', {
    ...member,
    id: 'b',
    'x-consumer-group': 'brief',
    'x-group-auto-delete': true,
  });
  expect(await groups()).toEqual(['kept', 'brief']);
  for (const id of 'ab') await client.call('UNSUBSCRIBE', { id });
  expect(await groups()).toEqual(['kept']);
});

test('heart-beats are sent, and a silent client is dropped', async () => {
  const client = rawStomp((await start()).ports.stomp);
  expect((await client.hello({ 'heart-beat': '10,1000' })).headers['heart-beat']).toBe('1000,1000');
  await client.closed;
  expect(client.unread()).toMatch(/^\n{3,}$/);
});

test('the host header names the vhost, whose permissions hold', async () => {
  const broker = await start();
  await addTenant(broker, 'shop');
  const login = { login: 'shop', passcode: 'secret' };
  await stompClient(broker, { ...login, host: 'shop' });
  await stompClient(broker, { host: '127.0.0.1' });
  expect(
    (await apiAs(broker).get('connections')).map(({ vhost, protocol }) => `${vhost} ${protocol}`).sort(),
  ).toEqual(['/ STOMP 1.2', 'shop STOMP 1.2']);
  await expect(stompClient(broker, login)).rejects.toThrow("access to vhost '/' refused");
  await expect(stompClient(broker, { host: 'shpo' })).rejects.toThrow('not found');
  await expect(stompClient(broker, { ...login, passcode: 'wrong' })).rejects.toThrow('login was refused');
  await expect(stompClient(broker, { 'accept-version': '2.0' })).rejects.toThrow('1.0,1.1,1.2');
});

test.each([
  ['SEND', { destination: '/nope/x' }, 'is not a destination'],
  ['SEND', {}, "'destination' is missing"],
  ['SEND', { destination: '/exchange/none' }, "no exchange 'none'"],
  ['SEND', { ...WORK, priority: 'high' }, "'priority' must be a whole number"],
  ['SEND', { ...WORK, transaction: 'none' }, 'no transaction'],
  ['SEND', { ...WORK, 'x-max-length': 0, 'x-overflow': 'reject-publish' }, 'a queue is full'],
  ['SUBSCRIBE', { destination: '/exchange/none', durable: true, id: 'd' }, "no exchange 'none'"],
  ['SUBSCRIBE', { ...WORK, ack: 'sometimes' }, "'ack' must be one of"],
  ['UNSUBSCRIBE', { id: 'none' }, 'no subscription'],
  ['ACK', { id: '5' }, 'waits for an ack'],
  ['DANCE', {}, 'is unknown'],
])(
  '%s with %o gets an ERROR that names its receipt, after the receipts before it',
  async (command, headers, problem) => {
    const broker = await start();
    const client = await stompClient(broker);
    client.send('SEND', { destination: '/queue/good', persistent: true, receipt: 'before' });
    client.send(command, { ...headers, receipt: 'bad' });
    await client.closed;
    expect(client.frames).toMatchObject([
      { command: 'RECEIPT', headers: { 'receipt-id': 'before' } },
      { command: 'ERROR', headers: { 'receipt-id': 'bad' }, body: expect.stringContaining(problem) },
    ]);
    expect((await apiAs(broker).get('queues')).filter(({ name }) => name.startsWith('stomp'))).toEqual([]);
  },
);

test('a refused SEND leaves no new queue, and takes no old one away', async () => {
  const broker = await start();
  await (await stompClient(broker)).call('SEND', { destination: '/queue/old' });
  for (const headers of [
    { ...WORK, 'user-id': 'another' },
    { ...WORK, 'x-max-length': 0, 'x-overflow': 'reject-publish' },
    { destination: '/queue/old', 'user-id': 'another' },
  ]) {
    await expect((await stompClient(broker)).call('SEND', headers)).rejects.toThrow(/user_id|is full/);
    expect(await apiAs(broker).get('queues')).toMatchObject([{ name: 'old' }]);
  }
});

test('a refused SUBSCRIBE leaves no queue and no binding, and takes none away', async () => {
  const broker = await start();
  const api = apiAs(broker);
  const { channel } = await openChannel(broker);
  await channel.assertQueue('taken');
  await channel.bindQueue('taken', 'amq.topic', 'old');
  await channel.consume('taken', () => {}, { exclusive: true });
  await channel.assertExchange('unused', 'topic', { autoDelete: true });
  const before = await api.get('bindings');
  const durable = { destination: '/topic/new', durable: true };
  for (const [headers, problem] of [
    [{ ...durable, ack: 'sometimes' }, "'ack' must be"],
    [{ ...WORK, 'prefetch-count': 'many' }, "'prefetch-count' must be"],
    [{ ...durable, 'x-priority': 'high' }, 'x-priority'],
    [{ ...WORK, 'x-queue-type': 'stream' }, 'automatic acknowledgement'],
    [{ destination: '/topic/new', 'x-queue-name': 'taken' }, 'exclusive use'],
    [{ destination: '/exchange/unused/key', 'x-priority': 'high' }, 'x-priority'],
    [{ destination: '/exchange/unused/key', 'x-queue-name': 'taken' }, 'exclusive use'],
    [{ destination: '/topic/old', 'x-queue-name': 'taken' }, 'exclusive use'],
  ]) {
    const client = await stompClient(broker);
    await expect(client.call('SUBSCRIBE', { ...headers, id: 's' })).rejects.toThrow(problem);
    // Each queue shows here too, by its binding to the default exchange.
    expect(await api.get('bindings'), problem).toEqual(before);
  }
  await channel.checkExchange('unused');
});

test.each([
  ['SEND', { destination: '/queue/other' }],
  ['BEGIN', { transaction: 't' }],
  ['DISCONNECT', {}],
])('after a refused SEND the client goes on, until a %s asks for a receipt', async (command, headers) => {
  const broker = await start();
  const client = await stompClient(broker);
  client.send('SEND', { ...WORK, 'x-max-length': 0, 'x-overflow': 'reject-publish' });
  client.send('SEND', { destination: '/queue/other' });
  client.send(command, { ...headers, receipt: 'next' });
  await until(() => client.frames.length > 0);
  expect(client.frames).toMatchObject([
    {
      command: 'ERROR',
      headers: { 'receipt-id': 'next' },
      body: expect.stringContaining("full and has refused an earlier message to '/queue/work'"),
    },
  ]);
  expect(await depthOf(broker, 'other')).toEqual([1, 0]);
});

test.each([
  ['SEND\na:\\t\n\n\0', 'undefined escape'],
  ['SEND\nno colon\n\n\0', 'no colon'],
  ['SEND\ncontent-length:1\n\nab\0', 'longer than its content-length'],
  ['SEND\ncontent-length:999999999\n\n', 'a body is over'],
  [`SEND\na:${'x'.repeat(70_000)}`, 'headers take over'],
])('malformed frame %# gets an ERROR', async (bytes, problem) => {
  const client = await stompClient(await start());
  client.socket.write(bytes);
  await client.closed;
  expect(client.frames).toMatchObject([{ command: 'ERROR', body: expect.stringContaining(problem) }]);
});

test('the log gets no password, no part of a body and no long text', async () => {
  const { logger, log, logged } = captureLog('debug');
  const broker = await start({ logger });
  const long = 'x'.repeat(10_000);
  for (const frames of [
    'CONNECT\nlogin:private\npasscode:private\n\n\0',
    `CONNECT\nhost:${long}\n\n\0`,
    'CONNECT\n\n\0SEND\ndestination:work\n\na body\0private\n\n\0',
    `CONNECT\n\n\0SUBSCRIBE\ndestination:work\nid:${long}\n\n\0`,
    `CONNECT\n\n\0SEND\ndestination:work\nreply-to:/temp-queue/${long}\n\n\0`,
  ]) {
    const client = rawStomp(broker.ports.stomp);
    client.socket.write(frames);
    await client.next('ERROR');
  }
  expect(log.length).toBeGreaterThanOrEqual(5);
  expect(logged('private')).toEqual([]);
  expect(log.filter((entry) => JSON.stringify(entry).length > 1000)).toEqual([]);
});
