import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { QUIET } from './support/errors.ts';
import { bodyFrame, headerFrame, heartbeatFrame, methodFrame } from './support/frames.ts';
import { encodeProperties } from './support/properties.ts';
import { test } from './support/test.ts';

const publishFrame = (channel, routingKey) => methodFrame(channel, 'basic.publish', { routingKey });
const sizes = (delivery) => delivery.bodyFrames.map((part) => part.length);

test('an empty body is a header frame and no body frame, both ways', async ({ client, raw }) => {
  const queue = await client.queue();
  await raw.call('basic.consume', { queue, noAck: true });
  raw.connection.write(publishFrame(raw.id, queue), headerFrame(raw.id, 0));
  expect(await raw.expect('basic.deliver')).toMatchObject({ bodySize: 0, bodyFrames: [] });
  expect(await raw.roundTrip()).toMatchObject(QUIET);
});

test('a body may be split anywhere', async ({ client, raw }) => {
  const queue = await client.queue();
  const parts = ['a', 'bcd', 'e', 'fghij'].map((part) => bodyFrame(raw.id, part));
  raw.connection.write(publishFrame(raw.id, queue), headerFrame(raw.id, 10), ...parts);
  expect((await client.take(queue)).content.toString()).toBe('abcdefghij');
});

test('frames may arrive a byte at a time', async ({ client, raw }) => {
  const queue = await client.queue();
  const header = headerFrame(raw.id, 4, { messageId: 'id' });
  await raw.connection.trickle(
    Buffer.concat([publishFrame(raw.id, queue), header, bodyFrame(raw.id, 'slow')]),
  );
  expect(await client.take(queue)).toMatchObject({
    content: Buffer.from('slow'),
    properties: { messageId: 'id' },
  });
});

test('heartbeats and frames of other channels may come between those of a message', async ({
  client,
  raw,
}) => {
  const [first, second] = [await client.queue(), await client.queue()];
  const other = await raw.connection.openChannel();
  raw.connection.write(
    publishFrame(raw.id, first),
    heartbeatFrame(),
    publishFrame(other.id, second),
    headerFrame(raw.id, 6),
    headerFrame(other.id, 6),
    bodyFrame(raw.id, 'one'),
    bodyFrame(other.id, 'two'),
    heartbeatFrame(),
    bodyFrame(other.id, 'TWO'),
    methodFrame(other.id, 'basic.qos'),
    bodyFrame(raw.id, 'ONE'),
  );
  await other.expect('basic.qos-ok');
  expect((await client.take(first)).content.toString()).toBe('oneONE');
  expect((await client.take(second)).content.toString()).toBe('twoTWO');
});

test.for([
  { from: 131072, to: 8192, size: 20_000, expected: [8184, 8184, 3632] },
  { from: 131072, to: 8192, size: 8184, expected: [8184] },
  { from: 131072, to: 8192, size: 8185, expected: [8184, 1] },
  { from: 8192, to: 131072, size: 140_000, expected: [131064, 8936] },
])(
  'a body of $size bytes from frame_max $from is cut again for frame_max $to',
  async ({ from, to, size, expected }, { client, openRaw }) => {
    const queue = await client.queue();
    const [sender, receiver] = [
      await openRaw({ tune: { frameMax: from } }),
      await openRaw({ tune: { frameMax: to } }),
    ];
    const body = randomBytes(size);
    await receiver.call('basic.consume', { queue, noAck: true });
    sender.publish({ routingKey: queue }, body);
    const delivery = await receiver.expect('basic.deliver');
    expect(sizes(delivery)).toEqual(expected);
    expect(Buffer.concat(delivery.bodyFrames).equals(body)).toBe(true);
  },
);

test("a header frame goes out whole even above the receiver's frame_max", async ({
  client,
  raw,
  openRaw,
}) => {
  const queue = await client.queue();
  const receiver = await openRaw({ tune: { frameMax: 8192 } });
  const properties = encodeProperties({ headers: { large: 'x'.repeat(10_000) } });
  await receiver.call('basic.consume', { queue, noAck: true });
  raw.publish({ routingKey: queue }, 'body', properties);
  expect((await receiver.expect('basic.deliver')).rawProperties.equals(properties)).toBe(true);
});
