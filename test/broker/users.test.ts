import { expect, test } from 'vitest';
import { createGuest, Users } from '../../src/broker/users.js';
import { peerOf } from '../../src/network/listener.js';

test.each([
  ['127.0.0.1', true],
  ['127.8.9.1', true],
  ['::1', true],
  ['::ffff:127.0.0.1', true],
  ['192.0.2.7', false],
  ['::ffff:192.0.2.7', false],
  ['2001:db8::1', false],
  [undefined, false],
])('guest from %s may log in: %s', async (remoteAddress, isAllowed) => {
  const users = new Users([await createGuest()]);
  const result = await users.authenticate(
    'guest',
    Buffer.from('guest'),
    peerOf({ remoteAddress, remotePort: 1 }),
  );
  expect(result).toMatchObject(
    isAllowed ? { name: 'guest' } : { refusal: 'guest may log in from loopback only' },
  );
});
