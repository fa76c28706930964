import { expect } from 'vitest';
import { connectionError } from './support/errors.ts';
import { bodyFrame, FRAME, frame, headerFrame, heartbeatFrame, methodFrame } from './support/frames.ts';
import { encodeMethod } from './support/methods.ts';
import { test } from './support/test.ts';

const publish = methodFrame(1, 'basic.publish', { routingKey: 'conformance-nowhere' });
const qos = methodFrame(1, 'basic.qos');

test.for([
  ['a wrong end octet', 501, [frame(FRAME.method, 1, encodeMethod('basic.qos'), 0)]],
  ['an unknown frame type', 501, [frame(9, 1, 'what')]],
  ['a payload above frame_max', 501, [publish, headerFrame(1, 8193), bodyFrame(1, Buffer.alloc(8193))]],
  ['a method where the header is due', 505, [publish, qos]],
  ['a method in the middle of a body', 505, [publish, headerFrame(1, 4), bodyFrame(1, 'ab'), qos]],
  ['a body frame where the header is due', 505, [publish, bodyFrame(1, 'ab')]],
  ['a stray body frame', 505, [bodyFrame(1, 'ab')]],
  ['a stray header frame', 505, [headerFrame(1, 2)]],
  ['a heartbeat off channel 0', 505, [heartbeatFrame(1)]],
])('%s closes the connection with %i', async ([, code, frames], { openRaw }) => {
  const raw = await openRaw({ tune: { frameMax: 8192 } });
  raw.connection.write(...frames);
  expect(await raw.error()).toEqual(connectionError(code));
});

test('an error without an offending method carries class and method 0', async ({ raw }) => {
  raw.connection.write(frame(9, 1, 'what'));
  expect(await raw.error()).toEqual(connectionError(501, undefined, 'none'));
});

test('a payload of exactly frame_max is let through', async ({ client, openRaw }) => {
  const queue = await client.queue();
  const raw = await openRaw({ tune: { frameMax: 8192 } });
  raw.send('basic.publish', { routingKey: queue });
  raw.connection.write(headerFrame(raw.id, 8192), bodyFrame(raw.id, Buffer.alloc(8192)));
  expect((await client.take(queue)).content).toHaveLength(8192);
});

test('a bad frame gives back what its connection held and harms no other', async ({ client, raw }) => {
  const queue = await client.queueWith(['held']);
  await raw.call('basic.get', { queue });
  raw.connection.write(bodyFrame(raw.id, 'stray'));
  await raw.error();
  expect((await client.take(queue)).fields.redelivered).toBe(true);
});
