import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { DiskAlarm } from '../../../src/broker/disk-alarm.js';
import { Vhost } from '../../../src/broker/vhost.js';
import { Peers } from '../../../src/cluster/peers/peers.js';
import { CopyFolder } from '../../../src/cluster/replication/copy-folder.js';
import { HANDOVER } from '../../../src/cluster/replication/frames.js';
import { SpillSender } from '../../../src/cluster/replication/spill-sender.js';
import { TICK_MS, Ticks } from '../../../src/cluster/timing.js';
import { GroupCommit } from '../../../src/storage/commits/group-commit.js';
import { DurableStore } from '../../../src/storage/durable-store.js';
import { openChannel, temporaryFolder, testBroker, until } from '../../support/broker.js';
import { numbersBelow, placementOf, takeNumbers, testCluster } from '../../support/cluster.js';
import { captureLog } from '../../support/log.js';
import { LASTING, mqttClient, rawMqtt } from '../../support/mqtt.js';
import { lineTo, shovelsOf } from '../../support/shovels.js';
import { leaderOf, nodesInProcess, settled } from './nodes-in-process.js';

const MIB = 1024 * 1024;
const LOST = 'transient messages and non-durable queues are lost';

/** Three nodes with a small memory budget, and all that they log. */
async function threeNodes() {
  const { logger, log } = captureLog('info');
  const shared = { logger, memoryBudget: 4 * MIB, mqttPort: 0, minInSync: 1 };
  const folder = await temporaryFolder();
  const { etcd, nodes, add } = await nodesInProcess(['a'], { ...shared, dataDir: join(folder, 'a') });
  for (const name of ['b', 'c']) await add(name, { minInSync: 2, dataDir: join(folder, name) });
  await settled(nodes.a, 3);
  log.length = 0;
  /** Resolves with the next leader. */
  const drain = async (node) => {
    await node.api.post(`cluster/nodes/${node.name}/drain`, {});
    const next = await until(async () => {
      const leader = await leaderOf(node, '/');
      return leader !== node.name && leader;
    });
    await node.api.post(`cluster/nodes/${node.name}/resume`, {});
    await settled(nodes[next], 3);
    return nodes[next];
  };
  const { id } = await placementOf(etcd);
  const withSpill = () =>
    Object.keys(nodes).filter((name) => existsSync(join(folder, name, 'vhosts', id, 'spill')));
  return { ...nodes, log, drain, withSpill, losses: () => log.filter(({ msg }) => msg.includes('are lost')) };
}

function send(channel, queue, number, options = {}, size = 0) {
  channel.sendToQueue(queue, Buffer.from(String(number).padEnd(size)), options);
}

/** Every third one is persistent. */
async function fill(node, queue, count, size) {
  const { connection, channel } = await openChannel(node);
  await channel.assertQueue(queue);
  for (const number of numbersBelow(count)) {
    send(channel, queue, number, { persistent: number % 3 === 0 }, size);
    if (number % 500 === 0) await channel.waitForConfirms();
  }
  await channel.waitForConfirms();
  await connection.close();
}

async function getAll(channel, queue) {
  const messages = [];
  for (
    let next = await channel.get(queue, { noAck: true });
    next;
    next = await channel.get(queue, { noAck: true })
  )
    messages.push(next);
  return messages;
}

function spyOn(object, method) {
  const spy = vi.spyOn(object, method);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

test('a drain carries transient messages in their order, and they stay transient', async () => {
  const { a, b, c, drain, losses, log } = await threeNodes();
  const { channel } = await openChannel(a);
  await channel.assertQueue('mixed', { maxPriority: 2 });
  for (const number of numbersBelow(12))
    send(channel, 'mixed', number, { persistent: number % 3 === 0, priority: number < 8 ? 0 : 2 });
  await channel.assertQueue('brief', { durable: false });
  for (const number of numbersBelow(3)) send(channel, 'brief', number, { persistent: true });
  await channel.assertQueue('own', { exclusive: true });
  send(channel, 'own', 1);
  await channel.assertQueue('purged');
  send(channel, 'purged', 1);
  await channel.waitForConfirms();
  await channel.purgeQueue('purged');
  const out = [await channel.get('mixed'), await channel.get('mixed'), await channel.get('mixed')];
  channel.ack(out[1]);
  await channel.checkQueue('mixed');

  const last = await drain(await drain(a));
  const { channel: after } = await openChannel(b);
  send(after, 'mixed', 12, { persistent: true });
  send(after, 'mixed', 13);
  await after.waitForConfirms();
  expect(
    (await getAll(after, 'mixed')).map(({ content, fields }) => [Number(content), fields.redelivered]),
  ).toEqual([[8, true], [10, true], ...[11, ...numbersBelow(8), 12, 13].map((number) => [number, false])]);
  expect(await after.assertQueue('brief', { durable: false })).toMatchObject({ messageCount: 3 });
  expect(
    (await c.api.get('queues')).map(({ name, messages, messages_persistent }) => [
      name,
      messages,
      messages_persistent,
    ]),
  ).toEqual([
    ['brief', 3, 0],
    ['mixed', 0, 0],
    ['purged', 0, 0],
  ]);
  expect(losses()).toEqual([]);
  expect(log.find(({ msg }) => msg.endsWith('are handed over'))).toMatchObject({ messages: 11, queues: 1 });

  await last.close();
  expect(
    await takeNumbers(
      [a, b].find((node) => node !== last),
      'brief',
    ),
  ).toEqual([0, 1, 2]);
});

test('a drain carries what waits, what was seen, and the topology that is not durable', async () => {
  const { a, b, drain } = await threeNodes();
  const { channel } = await openChannel(a);
  const declare = (name, args = {}) => channel.assertQueue(name, { durable: false, arguments: args });
  await channel.assertExchange('events', 'topic', { durable: false });
  const delayed = { durable: false, arguments: { 'x-delayed-type': 'fanout' } };
  await channel.assertExchange('later', 'x-delayed-message', delayed);
  await channel.assertQueue('out');
  await channel.bindExchange('events', 'later', '');
  await channel.bindQueue('out', 'events', 'a.*');
  await declare('once', { 'x-deduplication-window': 600_000 });
  await declare('retried', { 'x-retry-delays': [600_000] });
  await declare('held', { 'x-dead-letter-exchange': 'missing', 'x-dead-letter-strategy': 'at-least-once' });
  await declare('expiring', { 'x-dead-letter-exchange': 'events', 'x-dead-letter-routing-key': 'a.dead' });
  await declare('paused');
  await a.api.post('queues/%2F/paused/actions', { action: 'pause' });
  send(channel, 'once', 1, { messageId: 'one' });
  for (const queue of ['retried', 'held', 'expiring', 'paused']) send(channel, queue, 2);
  await channel.waitForConfirms();
  channel.nack(await channel.get('retried'));
  channel.nack(await channel.get('held'), false, false);
  const device = await mqttClient(a, { clientId: 'device', ...LASTING });
  await device.subscribeAsync('news', { qos: 0 });
  await device.endAsync();
  const publisher = await mqttClient(a);
  await publisher.publishAsync('news', 'while away', { qos: 0 });
  await publisher.publishAsync('other', '', { qos: 1 });
  const sentAt = Date.now();
  send(channel, 'expiring', 3, { expiration: 1500 });
  send(channel, 'out', 4, { headers: { 'x-deliver-after': 1600 } });
  channel.publish('later', 'a.b', Buffer.from('5'), { headers: { 'x-delay': 1700 } });
  await channel.waitForConfirms();

  await drain(a);
  const { channel: after } = await openChannel(b);
  const due = [];
  await after.consume('out', ({ content }) => due.push([Number(content), Date.now() - sentAt >= 1500]));
  await until(() => due.length === 3);
  expect(due.sort()).toEqual([3, 4, 5].map((number) => [number, true]));
  expect(await takeNumbers(b, 'expiring')).toEqual([2]);
  send(after, 'once', 6, { messageId: 'one' });
  await after.waitForConfirms();
  expect(await takeNumbers(b, 'once')).toEqual([1]);
  expect(await b.api.get('queues/%2F/retried')).toMatchObject({ messages_ready: 0, messages_retrying: 1 });
  expect(await after.get('paused')).toBe(false);
  await after.assertExchange('events', 'topic', { durable: false });
  await after.assertExchange('missing', 'fanout');
  await after.bindQueue('out', 'missing', '');
  await until(() => due.length === 4);
  const back = rawMqtt(b.ports.mqtt);
  await back.hello({ clientId: 'device', ...LASTING });
  expect(String((await back.next('publish')).payload)).toBe('while away');
});

test('an auto-delete queue waits for its consumer to come back, but not for ever', async () => {
  const { a, b, drain } = await threeNodes();
  const { channel } = await openChannel(a);
  for (const name of ['back', 'gone', 'unused'])
    await channel.assertQueue(name, { durable: false, autoDelete: true });
  for (const name of ['back', 'gone']) await channel.consume(name, () => {});
  send(channel, 'back', 1);
  await channel.waitForConfirms();
  await drain(await drain(a));
  const { channel: after } = await openChannel(b);
  const again = await new Promise((resolve) => after.consume('back', resolve));
  expect(again.fields.redelivered).toBe(true);

  const { returningConsumer } = Ticks;
  onTestFinished(() => void Object.assign(Ticks, { returningConsumer }));
  Ticks.returningConsumer = 1;
  await until(async () => (await b.api.get('queues')).length === 2);
  expect((await b.api.get('queues')).map(({ name }) => name)).toEqual(['back', 'unused']);
});

test('an auto-delete queue that nobody comes back to stays for its delayed messages, and no longer', async () => {
  const { a, b, drain } = await threeNodes();
  const { channel } = await openChannel(a);
  for (const name of ['delaying', 'empty', 'left']) {
    await channel.assertQueue(name, { durable: false, autoDelete: true });
    await channel.consume(name, () => {}, { consumerTag: name });
  }
  for (const name of ['delaying', 'left'])
    send(channel, name, 1, { headers: { 'x-deliver-after': 600_000 } });
  await channel.cancel('left');
  await drain(a);
  await b.api.delete('queues/%2F/left/contents');

  const { returningConsumer } = Ticks;
  onTestFinished(() => void Object.assign(Ticks, { returningConsumer }));
  Ticks.returningConsumer = 1;
  await until(async () => (await b.api.get('queues')).every(({ name }) => name !== 'empty'));
  expect(await b.api.get('queues')).toMatchObject([{ name: 'delaying', messages_delayed: 1 }]);
});

/** A message that dies at its first return, and is out with a consumer of that node. */
async function takeFragile(node, queue) {
  const { channel } = await openChannel(node);
  await channel.assertQueue(queue, { arguments: { 'x-delivery-limit': 0 } });
  send(channel, queue, 1, { persistent: true });
  await channel.waitForConfirms();
  await channel.get(queue);
  return channel;
}

test("a leader's stop does not count towards the delivery limit of a client's or a shovel's message", async () => {
  const { a, b } = await threeNodes();
  await takeFragile(a, 'direct');
  await takeFragile(b, 'forwarded');
  const { channel } = await openChannel(a);
  await channel.assertQueue('shovelled', { arguments: { 'x-delivery-limit': 0 } });
  const line = await lineTo(await testBroker());
  await shovelsOf(a).put('s', { 'src-queue': 'shovelled', 'dest-uri': line.url, 'dest-queue': 'far' });
  await shovelsOf(a).reaches('s', { state: 'running' });
  line.cut();
  send(channel, 'shovelled', 1, { persistent: true });
  await until(async () => (await a.api.get('queues/%2F/shovelled')).messages_unacknowledged === 1);

  await a.close();
  await settled(b, 2);
  expect((await b.api.get('queues')).map(({ name, messages }) => [name, messages])).toEqual([
    ['direct', 1],
    ['forwarded', 1],
    ['shovelled', 1],
  ]);
});

test('nor does the stop of a node that forwards the consumer, while a consumer that leaves does', async () => {
  const { a, b, c } = await threeNodes();
  await takeFragile(b, 'interrupted');
  const leaving = await takeFragile(c, 'left');
  await b.close();
  await leaving.close();
  await until(async () => (await a.api.get('queues')).every((queue) => queue.messages_unacknowledged === 0));
  expect((await a.api.get('queues')).map(({ name, messages }) => [name, messages])).toEqual([
    ['interrupted', 1],
    ['left', 0],
  ]);
});

test('a backlog larger than the budget goes round the nodes under a publisher and a consumer', async () => {
  const { a, b, drain, withSpill, losses } = await threeNodes();
  await fill(a, 'jobs', 12_000, 2000);
  const confirmed = new Set(numbersBelow(12_000));
  const received = [];
  const note = ({ content, fields }) => received.push([Number(content), fields.redelivered]);
  let isBusy = true;
  let next = 12_000;
  const keep = async (work) => {
    while (isBusy) {
      const client = await openChannel(b).catch(() => undefined);
      if (!client) continue;
      await work(client).catch(() => {});
      await client.connection.close().catch(() => {});
    }
  };
  const publishing = keep(async ({ channel }) => {
    while (isBusy) {
      for (const number of numbersBelow(50).map(() => next++)) {
        const body = Buffer.from(String(number).padEnd(2000));
        channel.sendToQueue(
          'jobs',
          body,
          { persistent: number % 3 === 0 },
          (error) => error || confirmed.add(number),
        );
      }
      await channel.waitForConfirms();
    }
  });
  const consuming = keep(async ({ channel }) => {
    while (isBusy) {
      const message = await channel.get('jobs');
      note(message);
      channel.ack(message);
    }
    await channel.close();
  });
  const last = await drain(await drain(await drain(a)));
  isBusy = false;
  await Promise.all([publishing, consuming]);
  await until(() => withSpill().join() === last.name);

  const { channel } = await openChannel(b);
  const total = received.length + (await channel.checkQueue('jobs')).messageCount;
  await channel.consume('jobs', note, { noAck: true });
  await until(() => received.length === total);

  // Only a message whose ack met a handover comes twice, and it says so.
  const all = received
    .filter(([number, isAgain], index) => !(isAgain && number === received[index - 1]?.[0]))
    .map(([number]) => number);
  expect(all.filter((number, index) => number <= all[index - 1])).toEqual([]);
  expect(all.filter((number) => confirmed.has(number))).toHaveLength(confirmed.size);
  expect(losses()).toEqual([]);
});

test.each([
  ['while the vhost serves', 'sendRecords', 3],
  ['after the vhost has closed', 'sendRest', 1],
])('a successor that is lost %s costs no message, and keeps nothing', async (_when, step, call) => {
  const { a, drain, withSpill, log, losses } = await threeNodes();
  await fill(a, 'jobs', 9000, 2000);
  const real = SpillSender.prototype[step];
  const spy = spyOn(SpillSender.prototype, step).mockImplementation(function (...given) {
    if (spy.mock.calls.length === call) this.link.close();
    return real.apply(this, given);
  });
  const leader = await drain(a);
  const calledOff = log.filter(({ msg }) => msg === 'a handover is called off');
  expect(calledOff).toHaveLength(1);
  expect(calledOff[0].successor).not.toBe(leader.name);
  await until(() => withSpill().join() === leader.name);
  expect(await takeNumbers(a, 'jobs')).toEqual(numbersBelow(9000));
  expect(losses()).toEqual([]);
});

test('what a successor has got is dropped when its answer is lost and the leader goes on', async () => {
  const { a, drain, withSpill } = await threeNodes();
  await fill(a, 'jobs', 10, 0);
  const real = SpillSender.prototype.sendRest;
  spyOn(SpillSender.prototype, 'sendRest').mockImplementationOnce(async function (carried) {
    await real.call(this, carried);
    await a.api.post('cluster/nodes/a/resume', {});
    throw new Error('the answer is lost');
  });
  const { closed } = await openChannel(a);
  await a.api.post('cluster/nodes/a/drain', {});
  await closed;
  expect(await takeNumbers(a, 'jobs')).toEqual(numbersBelow(10));
  await until(() => withSpill().join() === 'a');
  expect(await takeNumbers(await drain(a), 'jobs')).toEqual([]);
});

test('publishers that fill the spill faster than it is sent are held until the handover', async () => {
  const { a, b, drain } = await threeNodes();
  await fill(a, 'jobs', 30, 0);
  const { connection, channel } = await openChannel(a);
  const blocked = new Promise((resolve) => connection.on('blocked', resolve));
  const real = SpillSender.prototype.sendRecords;
  const spy = spyOn(SpillSender.prototype, 'sendRecords').mockImplementation(async function (entries) {
    if (spy.mock.calls.length === 1) {
      for (const number of numbersBelow(6)) send(channel, 'jobs', 30 + number, {}, MIB);
      await channel.waitForConfirms();
    } else if (spy.mock.calls.length === 2) {
      await until(() => send(channel, 'unrouted', 0) ?? Promise.race([blocked, sleep(10)]));
    }
    return real.call(this, entries);
  });
  await drain(a);
  expect(await blocked).toBe('the vhost is moving to another node');
  expect(await takeNumbers(b, 'jobs')).toEqual(numbersBelow(36));
});

test('a successor that is too old is the last choice, and the log says what that loses', async () => {
  const real = Peers.prototype.serve;
  spyOn(Peers.prototype, 'serve').mockImplementation(function (service, serve) {
    if (service !== HANDOVER || this.name === 'c') real.call(this, service, serve);
  });
  const { a, c, drain, losses } = await threeNodes();
  await fill(a, 'jobs', 6, 0);
  expect((await drain(a)).name).toBe('c');
  expect(losses()).toEqual([]);

  await drain(c);
  expect(losses()[0]).toMatchObject({
    msg: LOST,
    messages: 4,
    reason: expect.stringContaining('cannot take them'),
  });
  expect(await takeNumbers(a, 'jobs')).toEqual([0, 3]);
});

test('a leader stays while no successor has the disk for its transient messages', async () => {
  const { a, log } = await threeNodes();
  await fill(a, 'jobs', 9000, 2000);
  spyOn(DiskAlarm.prototype, 'room').mockResolvedValue(MIB);
  await a.api.post('cluster/nodes/a/drain', {});
  await until(() => log.filter(({ reason }) => reason?.includes('more than the disk has')).length >= 2);
  expect(await leaderOf(a, '/')).toBe('a');
  expect(await takeNumbers(a, 'jobs')).toEqual(numbersBelow(9000));
});

test('a successor that is slow to bid is not overtaken by a node that lacks the transient messages', async () => {
  const { a, drain } = await threeNodes();
  await fill(a, 'jobs', 6, 0);
  spyOn(CopyFolder.prototype, 'probe').mockImplementationOnce(() => sleep(2 * Ticks.candidate * TICK_MS));
  expect(await takeNumbers(await drain(a), 'jobs')).toEqual(numbersBelow(6));
});

test('a publish over HTTP that was taken just before a handover is answered', async () => {
  const { a, drain } = await threeNodes();
  await fill(a, 'jobs', 1, 0);
  const waits = spyOn(GroupCommit.prototype, 'afterCommit').mockImplementationOnce(function (callback) {
    const stops = spyOn(Vhost.prototype, 'stopQueues').mockImplementationOnce(() => {
      stops.mock.contexts[0].stopQueues();
      this.afterCommit(callback);
    });
  });
  const message = { routing_key: 'jobs', payload: '1', payload_encoding: 'string', properties: {} };
  const answer = a.api.call('POST', 'exchanges/%2F/amq.default/publish', message);
  await until(() => waits.mock.calls.length > 0);
  expect(await takeNumbers(await drain(a), 'jobs')).toEqual([0, 1]);
  expect((await answer).body).toEqual({ routed: true });
});

test('when a leader fails, it and the next one log that transient messages are lost', async () => {
  const { a, losses } = await threeNodes();
  await fill(a, 'jobs', 6, 0);
  spyOn(DurableStore.prototype, 'commit').mockRejectedValueOnce(new Error('the disk has failed'));
  await a.api.call('PUT', 'queues/%2F/brief', { durable: false });
  await until(() => losses().length === 2);
  expect(losses()).toMatchObject([
    { msg: LOST, messages: 4, queues: 1, reason: 'its storage has failed' },
    { msg: expect.stringContaining('the last leader has handed nothing over') },
  ]);
});

test('a rolling restart keeps transient messages, and a kill does not bring back old ones', async () => {
  const cluster = await testCluster({ flags: ['--memory-budget=4MiB'] });
  await fill(cluster.nodes.a, 'jobs', 6000, 2000);
  for (let round = 0; round < 2; round++) {
    const { leader } = await cluster.settled();
    await leader.kill('SIGTERM');
    await leader.start();
  }
  const { leader, others } = await cluster.settled();
  const { channel } = await openChannel(leader);
  expect(await channel.checkQueue('jobs')).toMatchObject({ messageCount: 6000 });
  await leader.kill();
  expect(await takeNumbers(others[0], 'jobs')).toEqual(
    numbersBelow(6000).filter((number) => number % 3 === 0),
  );
});
