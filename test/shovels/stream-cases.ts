// What a shovel from a stream has to do, whichever broker has the stream.
import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { openChannel, temporaryFolder, testBroker } from '../support/broker.js';
import { publishNumbered, range } from '../support/numbered.js';
import { drain, lineTo, shovelsOf } from '../support/shovels.js';

export const STREAM = { arguments: { 'x-queue-type': 'stream' } };

/** @param always consumer arguments of every case */
export function streamCases(sourceOf, always = {}) {
  async function setUp(start, backlog) {
    const [source, dataDir, stream] = [await sourceOf(), await temporaryFolder(), randomUUID()];
    const line = await lineTo(source);
    let { channel } = await openChannel(source);
    // As if they came from another stream, whose offsets must not be taken for this one's.
    const options = { persistent: true, headers: { 'x-stream-offset': 9999 } };
    const append = (from, to) => publishNumbered(channel, stream, range(from, to), options);
    await channel.assertQueue(stream, STREAM);
    await append(0, backlog);
    const value = {
      'src-uri': line.url,
      'src-queue': stream,
      'src-consumer-args': { ...always, 'x-stream-offset': start },
      'dest-queue': 'b',
    };
    let broker = await testBroker({ dataDir });
    const shovels = () => shovelsOf(broker);
    await shovels().put('s', value);
    await shovels().reaches('s', { state: 'running' });
    return {
      append,
      edit: (changes) => shovels().put('s', { ...value, ...changes }),
      forwards: (count) => shovels().reaches('s', { state: 'running', forwarded: count, pending: 0 }),
      arrived: async () => drain((await openChannel(broker)).channel, 'b'),
      async whileCut(work) {
        // The shovel's last acks are on their way, and a group would send those messages again.
        await shovels().restart('s');
        await shovels().reaches('s', { state: 'running' });
        line.cut();
        await shovels().reaches('s', { state: 'terminated' });
        await work();
        line.mend();
      },
      async whileStopped(work) {
        await broker.close();
        await work();
        broker = await testBroker({ dataDir });
      },
      async makeAgain() {
        await channel.deleteQueue(stream);
        // RabbitMQ may confirm and drop what the old channel publishes next.
        ({ channel } = await openChannel(source));
        await channel.assertQueue(stream, STREAM);
      },
    };
  }

  test.each([
    ['first', 0],
    [undefined, 100],
  ])('from %s, it goes on through a lost connection, a restart and an edit', async (start, first) => {
    const rig = await setUp(start, 100);
    await rig.append(100, 200);
    await rig.forwards(200 - first);
    await rig.whileCut(() => rig.append(200, 300));
    await rig.forwards(100);
    await rig.whileStopped(() => rig.append(300, 400));
    await rig.forwards(100);
    await rig.edit({ 'ack-mode': 'no-ack', 'src-prefetch-count': 0 });
    await rig.forwards(0);
    await rig.append(400, 500);
    await rig.forwards(100);
    expect(await rig.arrived()).toEqual(range(first, 500));
  });

  test.each([
    ['next', 20],
    ['next', 0],
    ['last', 0],
  ])(
    'from %s behind %i, it skips nothing if it is cut off before its first message',
    async (start, backlog) => {
      const rig = await setUp(start, backlog);
      await rig.whileCut(async () => {
        await rig.append(100, 110);
        await rig.append(110, 120);
      });
      await rig.forwards(20);
      expect(await rig.arrived()).toEqual(range(100, 120));
    },
  );

  test.each([5, 50])('a stream of 20 that is made again with %i is read from its start', async (count) => {
    const rig = await setUp('next', 10);
    await rig.append(10, 20);
    await rig.forwards(10);
    await rig.whileCut(async () => {
      await rig.makeAgain();
      await rig.append(100, 100 + count);
    });
    await rig.forwards(count);
    expect(await rig.arrived()).toEqual([...range(10, 20), ...range(100, 100 + count)]);
  });
}
