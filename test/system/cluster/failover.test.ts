import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openChannel, until } from '../../support/broker.js';
import { numbersBelow, publishNumbers, takeNumbers, testCluster } from '../../support/cluster.js';
import { apiAs } from '../../support/http.js';
import { LASTING, mqttClient } from '../../support/mqtt.js';
import { stompClient } from '../../support/stomp.js';

function pause(node) {
  process.kill(node.pid, 'SIGSTOP');
  return () => process.kill(node.pid, 'SIGCONT');
}

/** A publish whose confirm can be watched. */
function publishOne(channel, queue, number) {
  const publish = { isConfirmed: false };
  channel.sendToQueue(queue, Buffer.from(String(number)), { persistent: true }, (error) => {
    publish.isConfirmed = !error;
  });
  return publish;
}

test('all that is durable outlives its leader, whose forwarded clients are closed with 320', async () => {
  const cluster = await testCluster();
  const { leader, others } = await cluster.settled();
  const { channel, closed } = await openChannel(others[0]);
  await publishNumbers(others[0], 'plain', 3000);

  await channel.assertQueue('once', { arguments: { 'x-deduplication-window': 600_000 } });
  channel.sendToQueue('once', Buffer.from('1'), { messageId: 'one' });
  channel.sendToQueue('plain', Buffer.from('-1'), {
    persistent: true,
    headers: { 'x-deliver-after': 600_000 },
  });
  await channel.assertQueue('retried', { arguments: { 'x-retry-delays': [1] } });
  channel.sendToQueue('retried', Buffer.from('7'), { persistent: true });
  await channel.assertQueue('log', { arguments: { 'x-queue-type': 'stream' } });
  for (const number of numbersBelow(5)) channel.sendToQueue('log', Buffer.from(String(number)));
  await channel.waitForConfirms();
  channel.nack(await channel.get('retried'));
  const read = [];
  const group = { arguments: { 'x-consumer-group': 'readers', 'x-stream-offset': 'first' } };
  await channel.prefetch(10);
  await channel.consume('log', (message) => read.push(message) <= 3 && channel.ack(message), group);
  await until(async () => read.length === 5 && (await channel.checkQueue('retried')).messageCount === 1);
  await channel.close();
  const device = await mqttClient(others[1], { clientId: 'device', ...LASTING });
  await device.subscribeAsync('news', { qos: 1 });
  await device.endAsync();
  await (await mqttClient(others[0])).publishAsync('news', 'while away', { qos: 1 });
  await mqttClient(others[0], { will: { topic: 'news', payload: 'cut off', qos: 1 } });

  await leader.kill();
  expect((await closed).code).toBe(320);
  const { channel: after } = await openChannel(others[1]);
  expect(await takeNumbers(others[0], 'plain')).toEqual(numbersBelow(3000));
  after.sendToQueue('once', Buffer.from('2'), { messageId: 'one' });
  await after.waitForConfirms();
  expect(await takeNumbers(others[0], 'once')).toEqual([1]);
  after.nack(await after.get('retried'));
  await until(async () => (await after.checkQueue('retried.dead-letter')).messageCount === 1);
  await after.prefetch(10);
  const resumed = await new Promise((resolve) => after.consume('log', resolve, group));
  expect(resumed.content.toString()).toBe('3');
  const back = await mqttClient(others[0], { clientId: 'device', ...LASTING });
  expect(await back.texts(2)).toEqual(['while away', 'cut off']);

  await leader.start();
  await cluster.settled();
});

test('a paused leader confirms nothing when it wakes, and comes back as a follower', async () => {
  const cluster = await testCluster();
  const { leader, others } = await cluster.settled();
  await publishNumbers(leader, 'jobs', 10);
  const [direct, forwarded] = [await openChannel(leader), await openChannel(others[0])];
  const unrouted = await direct.connection.createConfirmChannel();
  const stomp = await stompClient(leader);
  const resume = pause(leader);
  for (const receipt of [{}, { receipt: 'both' }])
    stomp.send('SEND', { destination: '/topic/bound-later', persistent: true, ...receipt });
  const stale = [publishOne(unrouted, 'declared-later', -1), publishOne(direct.channel, 'jobs', -1)];
  expect((await forwarded.closed).code).toBe(320);
  await publishNumbers(others[0], 'jobs', 10, { first: 10 });

  resume();
  expect((await direct.closed).code).toBe(320);
  expect(stale.map(({ isConfirmed }) => isConfirmed)).toEqual([false, false]);
  await stomp.closed;
  expect(stomp.frames.map(({ command }) => command)).not.toContain('RECEIPT');
  await cluster.settled();
  expect(await takeNumbers(leader, 'jobs')).toEqual(numbersBelow(20));
});

test('a confirm waits for a follower until etcd has dropped it', async () => {
  const cluster = await testCluster();
  const { leader, others } = await cluster.settled();
  const { channel } = await openChannel(leader);
  await channel.assertQueue('jobs');
  await channel.consume('jobs', (message) => channel.ack(message));
  const resume = pause(others[0]);
  channel.sendToQueue('jobs', Buffer.from('acked at once'), { persistent: true });
  await channel.waitForConfirms();
  expect((await cluster.placement()).inSync).not.toContain(others[0].name);
  resume();
  await cluster.settled();
});

test('an answer that stores nothing waits for the followers too, since the leader may have been replaced', async () => {
  const cluster = await testCluster();
  const { leader, others } = await cluster.settled();
  const api = apiAs(leader);
  await api.put('queues/%2F/brief', { durable: false });
  await api.put('queues/%2F/empty', { durable: true });
  const message = { payload: '', payload_encoding: 'string', properties: { delivery_mode: 2 } };
  const device = await mqttClient(leader);
  const resume = pause(others[0]);
  const answers = [
    api.post('exchanges/%2F/amq.default/publish', { ...message, routing_key: 'brief' }),
    api.post('exchanges/%2F/amq.default/publish', { ...message, routing_key: 'declared-later' }),
    api.put('queues/%2F/empty', { durable: true }),
    device.publishAsync('bound-later', '', { qos: 1 }),
  ];
  await Promise.race(answers);
  expect((await cluster.placement()).inSync).not.toContain(others[0].name);
  expect((await Promise.all(answers)).slice(0, 2)).toEqual([{ routed: true }, { routed: false }]);
  resume();
});

test('below the minimum, publishers are blocked and stream readers see nothing new', async () => {
  const cluster = await testCluster();
  const { leader, others } = await cluster.settled();
  const [writer, reader] = [await openChannel(leader), await openChannel(leader)];
  const read = [];
  await writer.channel.assertQueue('log', { arguments: { 'x-queue-type': 'stream' } });
  await reader.channel.prefetch(10_000);
  await reader.channel.consume('log', ({ content }) => read.push(Number(content)));
  let reason: string;
  writer.connection.on('blocked', (told) => (reason = told));

  // It is held for what it has sent before the leader misses its followers.
  const fast = await openChannel(leader);
  await fast.channel.assertQueue('flood');
  let isFastTold = false;
  fast.connection.on('blocked', () => (isFastTold = true));

  others.forEach(pause);
  const publishes = [];
  // More than the leader can put into the commits that it may be ahead of its followers.
  for (let count = 0; count < 600; count++)
    fast.channel.sendToQueue('flood', Buffer.alloc(100_000), { persistent: true });
  await until(
    () => publishes.push(publishOne(writer.channel, 'log', publishes.length)) && reason && isFastTold,
  );
  expect(reason).toContain('too few copies');
  await Promise.all(others.map((node) => node.kill()));
  expect([read, publishes.filter(({ isConfirmed }) => isConfirmed)]).toEqual([[], []]);

  await others[0].start();
  await writer.channel.waitForConfirms();
  await until(() => read.length === publishes.length);
  expect(read).toEqual(numbersBelow(publishes.length));
});

test('a node that is behind, or has been wiped, does not lead', async () => {
  const cluster = await testCluster();
  const {
    leader,
    others: [behind, wiped],
  } = await cluster.settled();
  await behind.kill();
  await publishNumbers(leader, 'jobs', 100);
  await Promise.all([leader.kill(), wiped.kill()]);
  await rm(join(wiped.dataDir, 'vhosts'), { recursive: true });
  await Promise.all([behind.start(), wiped.start()]);
  await expect(openChannel(wiped)).rejects.toThrow();
  expect((await cluster.placement()).leader).toBe(leader.name);

  await leader.start();
  await cluster.settled();
  await leader.kill();
  expect(await takeNumbers(wiped, 'jobs')).toEqual(numbersBelow(100));
});

test('confirms go on while etcd is away, and so does failover when it is back', async () => {
  const cluster = await testCluster();
  const { leader, others } = await cluster.settled();
  const { channel, closed } = await openChannel(leader);
  await channel.assertQueue('jobs');
  await cluster.etcd.kill();
  await publishNumbers(others[0], 'jobs', 100);

  // It cannot drop this follower, and so cannot tell that it has not been replaced.
  await others[1].kill();
  const unsafe = publishOne(channel, 'jobs', 100);
  expect((await closed).code).toBe(320);
  expect(unsafe.isConfirmed).toBe(false);

  await cluster.etcd.start();
  await cluster.settled(2);
  await publishNumbers(others[0], 'jobs', 1, { first: 101 });
  expect((await takeNumbers(leader, 'jobs')).filter((number) => number !== 100)).toEqual([
    ...numbersBelow(100),
    101,
  ]);
});

test.each(['in sync', 'late'])(
  'a clean stop hands over with every message confirmed once or not stored, when the third copy is %s',
  async (third) => {
    const cluster = await testCluster();
    const { leader, others } = await cluster.settled();
    const { channel, closed } = await openChannel(leader);
    await channel.assertQueue('jobs');
    await apiAs(leader).post(`cluster/nodes/${others[1].name}/drain`, {});
    const publishes = [];
    const sending = setInterval(() => publishes.push(publishOne(channel, 'jobs', publishes.length)), 1);
    channel.on('close', () => clearInterval(sending));
    onTestFinished(() => clearInterval(sending));
    await until(() => publishes.length > 50);
    const resume = third === 'late' ? pause(others[1]) : undefined;
    await leader.kill('SIGTERM');
    resume?.();
    expect((await closed).code).toBe(320);
    expect((await cluster.placement()).leader).not.toBe(leader.name);
    expect(await takeNumbers(others[0], 'jobs')).toEqual(
      numbersBelow(publishes.filter((each) => each.isConfirmed).length),
    );
  },
);
