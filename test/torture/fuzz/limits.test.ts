import { expect, onTestFinished, test } from 'vitest';
import { Rig } from './connection/rig.js';
import { body, encodeFrames, header, method } from './inputs/frames.js';

const MIB = 1024 * 1024;
const LARGEST_BODY = 128 * MIB;

/** A connection with channels 1 to `channels` open, and the closes that it has been sent. */
async function connect(channels = 1) {
  const rig = await new Rig().start();
  onTestFinished(() => rig.stop());
  const wire = await rig.open();
  const closes = [];
  wire.onMethod = (channel, name, { replyCode }) => {
    if (name.endsWith('.close')) closes.push([channel, replyCode]);
  };
  /** Waits until the broker has handled all that was sent. */
  const sync = () => {
    const answered = wire.count('connection.update-secret-ok');
    wire.send(method(0, 'connection.update-secret', { newSecret: Buffer.from('guest') }));
    const isDone = () => wire.count('connection.update-secret-ok') > answered;
    return wire.until('an answer', () => isDone() || wire.count('connection.close') > 0);
  };
  const numbers = Array.from({ length: channels }, (_, index) => index + 1);
  wire.send(...numbers.map((number) => method(number, 'channel.open')));
  await sync();
  return { wire, closes, sync, numbers };
}

const announce = (channel, size) => [method(channel, 'basic.publish'), header(channel, size)];

test('the largest body, announced on 2,000 channels, takes next to no memory', async () => {
  const { wire, closes, sync, numbers } = await connect(2000);
  const before = process.memoryUsage().arrayBuffers;
  const growth = () => process.memoryUsage().arrayBuffers - before;
  wire.send(...numbers.flatMap((number) => announce(number, LARGEST_BODY)));
  await sync();
  expect(growth()).toBeLessThan(2 * MIB);

  wire.send(...numbers.map((number) => body(number, Buffer.of(1))));
  await sync();
  expect(growth()).toBeLessThan(2 * MIB);
  expect(closes).toEqual([]);
  expect(wire.isClosed).toBe(false);
});

test.each([BigInt(LARGEST_BODY + 1), 2n ** 64n - 1n])(
  'a body of %s bytes gets 406 before any is sent',
  async (size) => {
    const { wire, closes, sync } = await connect();
    wire.send(...announce(1, size));
    await sync();
    expect(closes).toEqual([[1, 406]]);
  },
);

test.each([131_073, 2 ** 32 - 1])('a frame of %s bytes gets 501 at its head', async (size) => {
  const { wire, closes } = await connect();
  const head = Buffer.of(3, 0, 1, 0, 0, 0, 0);
  head.writeUInt32BE(size, 3);
  wire.write(head);
  await wire.until('an end');
  expect(closes).toEqual([[0, 501]]);
});

test('channel 2,048 gets 530', async () => {
  const { wire, closes } = await connect(2047);
  expect(wire.count('channel.open-ok')).toBe(2047);
  wire.send(method(2048, 'channel.open'));
  await wire.until('a refusal', () => closes.length > 0);
  expect(closes).toEqual([[0, 530]]);
});

test('an open transaction gets 406 at 512 MiB, and the room is given back', async () => {
  const { wire, closes, sync } = await connect(2);
  const content = Buffer.alloc(MIB / 16);
  const publish = async (channel, mebibytes) => {
    const message = encodeFrames([...announce(channel, content.length), body(channel, content)]);
    for (let left = mebibytes * 16; left > 0; left--) wire.write(message);
    await sync();
  };
  wire.send(method(1, 'tx.select'), method(2, 'tx.select'));
  await publish(1, 500);
  expect(closes).toEqual([]);
  await publish(1, 12);
  expect(closes).toEqual([[1, 406]]);

  await publish(2, 16);
  wire.send(method(2, 'tx.commit'));
  await wire.until('tx.commit-ok', () => wire.count('tx.commit-ok') > 0 || closes.length > 1);
  expect(wire.count('tx.commit-ok')).toBe(1);
});
