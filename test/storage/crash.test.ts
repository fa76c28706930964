import { expect, onTestFinished, test } from 'vitest';
import { startLeveret } from '../../bench/leveret-process.js';
import { openChannel, until } from '../support/broker.js';
import {
  consumeNumbered,
  numberedBody,
  numberOf,
  numbersOf,
  publishNumbered,
  range,
} from '../support/numbered.js';

async function serve() {
  const broker = await startLeveret(['--memory-budget', '2MiB']);
  onTestFinished(() => broker.stop());
  return broker;
}

async function restart(broker, signal = 'SIGKILL') {
  await broker.kill(signal);
  await broker.start();
  return (await openChannel(broker)).channel;
}

async function takeAll(channel, queue) {
  const { messageCount } = await channel.checkQueue(queue);
  return messageCount === 0 ? [] : consumeNumbered(channel, queue, messageCount);
}

test('every confirmed message that was not consumed is there after kill -9 under load, in order', async () => {
  const broker = await serve();
  let { channel } = await openChannel(broker);
  await channel.assertQueue('work');
  const confirmed = new Set();
  const consumed = new Set();
  let next = 0;

  for (const confirmsBeforeKill of [1, 700, 5000, 20_000]) {
    const publish = () => {
      const number = next++;
      channel.sendToQueue('work', numberedBody(number, 500), { persistent: true }, (error) => {
        if (error) return;
        confirmed.add(number);
        publish();
      });
    };
    const target = confirmed.size + confirmsBeforeKill;
    const closed = new Promise((resolve) => channel.on('close', resolve));
    await channel.prefetch(5);
    await channel.consume('work', (message) => {
      consumed.add(numberOf(message.content));
      channel.ack(message);
    });
    for (const _ of range(0, 300)) publish();
    await until(() => confirmed.size >= target);
    await broker.kill();
    await closed;
    channel = await restart(broker);
  }

  const left = numbersOf(await takeAll(channel, 'work'));
  expect(left.length).toBeGreaterThan(1000);
  expect(left).toEqual([...new Set(left)].sort((a, b) => a - b));
  const known = new Set([...left, ...consumed]);
  expect([...confirmed].filter((number) => !known.has(number))).toEqual([]);
});

test('durable definitions survive kill -9, and the others do not', async () => {
  const broker = await serve();
  let { channel } = await openChannel(broker);
  await channel.assertExchange('first', 'topic');
  await channel.assertExchange('second', 'headers');
  await channel.assertExchange('passing', 'fanout', { durable: false });
  await channel.assertQueue('kept', { maxPriority: 5 });
  await channel.assertQueue('passing', { durable: false });
  await channel.assertQueue('deleted');
  await channel.bindExchange('second', 'first', 'a.#');
  await channel.bindQueue('kept', 'second', '', { colour: 'red' });
  await channel.bindQueue('kept', 'first', 'unbound');
  await channel.bindQueue('kept', 'passing', '');
  await channel.bindQueue('deleted', 'first', '#');
  await channel.unbindQueue('kept', 'first', 'unbound');
  await channel.deleteQueue('deleted');

  channel = await restart(broker);
  channel.publish('first', 'a.b', numberedBody(1), { headers: { colour: 'red' } });
  channel.publish('first', 'a.b', numberedBody(2), { headers: { colour: 'blue' } });
  channel.publish('first', 'unbound', numberedBody(3));
  await channel.waitForConfirms();
  expect(numbersOf(await takeAll(channel, 'kept'))).toEqual([1]);
  await expect(channel.assertQueue('kept')).rejects.toThrow(/inequivalent arg 'x-max-priority'/);
  for (const check of [
    ['checkQueue', 'passing'],
    ['checkQueue', 'deleted'],
    ['checkExchange', 'passing'],
  ]) {
    await expect((await openChannel(broker)).channel[check[0]](check[1])).rejects.toThrow(/NOT_FOUND/);
  }
});

test.each([
  ['SIGTERM', [true, true, false]],
  ['SIGKILL', [true, true, true]],
])('after %s, unsettled messages come back in place with redelivered %j', async (signal, flags) => {
  const broker = await serve();
  let { connection, channel } = await openChannel(broker);
  await channel.assertQueue('work', { autoDelete: true });
  await publishNumbered(channel, 'work', range(0, 5), (number) => ({ persistent: number !== 4 }));
  await channel.get('work');
  const acking = await connection.createChannel();
  acking.ack(await acking.get('work'));
  await acking.close();
  await channel.prefetch(1);
  await new Promise((resolve) => channel.consume('work', resolve));

  channel = await restart(broker, signal);
  const left = await takeAll(channel, 'work');
  expect(numbersOf(left)).toEqual([0, 2, 3]);
  expect(left.map(({ redelivered }) => redelivered)).toEqual(flags);
});

test.each(['SIGTERM', 'SIGKILL'])('delivery counts survive %s and are not raised by it', async (signal) => {
  const broker = await serve();
  let { channel } = await openChannel(broker);
  await channel.assertQueue('work', { arguments: { 'x-queue-type': 'quorum', 'x-delivery-limit': 2 } });
  await publishNumbered(channel, 'work', [0]);
  for (const _ of range(0, 2)) channel.nack(await channel.get('work'));
  await channel.get('work');
  await publishNumbered(channel, 'work', [1]);

  channel = await restart(broker, signal);
  expect((await channel.get('work')).properties.headers['x-delivery-count']).toBe(2);
});

test('a message that expires while the broker is down is dead-lettered once it is up', async () => {
  const broker = await serve();
  let { channel } = await openChannel(broker);
  await channel.assertQueue('dead');
  await channel.assertQueue('work', {
    messageTtl: 300,
    deadLetterExchange: '',
    deadLetterRoutingKey: 'dead',
  });
  await publishNumbered(channel, 'work', range(0, 50), { persistent: true });

  channel = await restart(broker);
  expect(numbersOf(await consumeNumbered(channel, 'dead', 50))).toEqual(range(0, 50));
  expect((await channel.checkQueue('work')).messageCount).toBe(0);
});
