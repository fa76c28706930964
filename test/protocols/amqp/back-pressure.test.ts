import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { api, openChannel, testBroker, until } from '../../support/broker.js';
import { consumeNumbered, numberOf, numbersOf, publishNumbered, range } from '../../support/numbered.js';
import { holdWrites } from '../../support/slow-disk.js';

const MIB = 1024 * 1024;
const COUNT = 1500;
const SIZE = 64 * 1024;

/** The figure once it has stopped changing. */
async function settled(read) {
  const seen = [];
  await until(async () => seen.push(await read()) > 10 && seen.at(-1) > 0 && seen.at(-1) === seen.at(-10));
  return seen.at(-1);
}

test.each([true, false])(
  'a stalled disk stops reads from publishers (persistent: %s)',
  async (persistent) => {
    const broker = await testBroker({ memoryBudget: '4MiB' });
    const { channel } = await openChannel(broker);
    await channel.assertQueue('work');
    const disk = holdWrites();
    const publishing = publishNumbered(channel, 'work', range(0, COUNT), { persistent }, SIZE);

    const taken = await settled(async () => (await api(broker, 'overview')).message_stats.publish);
    expect(taken * SIZE).toBeLessThan(5 * MIB);
    disk.release();
    await publishing;
    expect(numbersOf(await consumeNumbered(channel, 'work', COUNT))).toEqual(range(0, COUNT));
  },
);

test('a consumer that does not read gets no more than its socket holds, and the rest when it does', async () => {
  const broker = await testBroker();
  const { channel } = await openChannel(broker);
  await channel.assertQueue('work');
  const slow = await openChannel(broker);
  const received = [];
  await slow.channel.consume('work', (message) => received.push(numberOf(message.content)), { noAck: true });
  const socket = slow.connection.connection.stream;
  socket.read = () => null;

  await publishNumbered(channel, 'work', range(0, COUNT), {}, SIZE);
  const delivered = await settled(async () => (await api(broker, 'overview')).message_stats.deliver_get);
  expect(delivered).toBeLessThan(COUNT / 2);
  delete socket.read;
  socket.emit('readable');
  await until(() => received.length === COUNT);
  expect(received).toEqual(range(0, COUNT));
});

test('a client that does not read its returns is no longer read from', async () => {
  const broker = await testBroker();
  const { connection, channel } = await openChannel(broker);
  const socket = connection.connection.stream;
  socket.read = () => null;
  const publishing = publishNumbered(channel, 'nowhere', range(0, COUNT), { mandatory: true }, SIZE);

  expect(await settled(async () => (await api(broker, 'overview')).message_stats.publish)).toBeLessThan(
    COUNT * 0.75,
  );
  delete socket.read;
  socket.emit('readable');
  await publishing;
});

test('queues that share a channel-wide prefetch take turns', async () => {
  const { channel } = await openChannel(await testBroker());
  await channel.prefetch(1, true);
  const order = [];
  for (const queue of ['a', 'b']) {
    await channel.assertQueue(queue);
    await publishNumbered(channel, queue, range(0, 200));
  }
  const consume = (queue) =>
    channel.consume(queue, (message) => {
      order.push(queue);
      channel.ack(message);
    });
  await Promise.all(['a', 'b'].map(consume));
  await until(() => order.length === 400);
  expect(order.slice(0, 200).filter((queue) => queue === 'b').length).toBeGreaterThan(80);
});

test('a consumer with no prefetch limit that never acks is not given more than can be kept track of', async () => {
  const broker = await testBroker({ memoryBudget: '4MiB' });
  const { channel } = await openChannel(broker);
  const most = 2 ** 17;
  await channel.assertQueue('work');
  await publishNumbered(channel, 'work', range(0, most + 10), {}, 10);
  let received = 0;
  await channel.consume('work', () => received++);
  await until(() => received === most);
  expect((await channel.checkQueue('work')).messageCount).toBe(10);
  channel.ackAll();
  await until(() => received === most + 10);
});

test('past the connection limit a client is turned away, until another leaves', async () => {
  const broker = await testBroker({ maxConnections: 1 });
  const { connection } = await openChannel(broker);
  const answer = await buffer(connect(broker.amqpPort, '127.0.0.1'));
  expect(answer.toString('latin1')).toContain("NOT_ALLOWED - the broker's connection limit (1) is reached");
  await connection.close();
  await until(() => openChannel(broker).catch(() => undefined));
});
