import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { channelError } from './support/errors.ts';
import { bodyFrame, headerFrame } from './support/frames.ts';
import { unique } from './support/names.ts';
import { test } from './support/test.ts';

const MiB = 1024 * 1024;
const LIMIT = 128 * MiB;

/** Unroutable, so that the broker need not keep it. */
function publishZeros(raw, size) {
  const part = Buffer.alloc(64 * 1024);
  raw.send('basic.publish', { routingKey: unique('nowhere') });
  raw.connection.write(headerFrame(raw.id, size));
  for (let left = size; left > 0; left -= part.length)
    raw.connection.write(bodyFrame(raw.id, part.subarray(0, left)));
}

test('a 20 MiB message arrives intact', async ({ client }) => {
  const queue = await client.queue();
  const body = randomBytes(20 * MiB);
  await client.publish('', queue, body);
  expect((await client.take(queue)).content.equals(body)).toBe(true);
});

test('a message of 128 MiB is accepted', async ({ raw }) => {
  await raw.call('confirm.select');
  publishZeros(raw, LIMIT);
  expect(await raw.next()).toMatchObject({ method: 'basic.ack', deliveryTag: 1 });
});

test('one byte more closes the channel', async ({ raw }) => {
  publishZeros(raw, LIMIT + 1);
  expect(await raw.error()).toEqual(
    channelError(
      406,
      `message size ${LIMIT + 1} is larger than configured max size ${LIMIT}`,
      'basic.publish',
    ),
  );
});
