import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { Clock } from '../../src/base/clock.js';
import { GuessThrottle } from '../../src/broker/access/guess-throttle.js';
import { Logins } from '../../src/broker/access/logins.js';
import { hashPassword } from '../../src/broker/access/passwords.js';
import { peerOf } from '../../src/network/peer.js';
import { openChannel, temporaryFolder, testBroker } from '../support/broker.js';
import { apiAs } from '../support/http.js';
import { captureLog } from '../support/log.js';
import { range } from '../support/numbered.js';

const from = (remoteAddress) => peerOf({ remoteAddress, remotePort: 1 });

/** Users as they are after a restart: nothing is known of their passwords but the hash. */
async function loginsOf(name, password) {
  const user = { name, password: await hashPassword(Buffer.from(password), 4) };
  const logins = new Logins((wanted) => (wanted === name ? user : undefined), new Clock());
  const logIn = async (guess, address = '127.0.0.1') => {
    const result = await logins.byPassword(name, Buffer.from(guess), from(address));
    return result.refusal ?? 'in';
  };
  return { logIn };
}

test.each([
  ['127.0.0.1', true],
  ['127.8.9.1', true],
  ['::1', true],
  ['::ffff:127.0.0.1', true],
  ['192.0.2.7', false],
  ['::ffff:192.0.2.7', false],
  ['2001:db8::1', false],
  ['', false],
])('guest from "%s" may log in: %s', async (address, isAllowed) => {
  const { logIn } = await loginsOf('guest', 'guest');
  expect(await logIn('guest', address)).toBe(isAllowed ? 'in' : 'guest may log in from loopback only');
});

test('a burst of the right password is let in whole', async () => {
  const { logIn } = await loginsOf('ada', 'right');
  expect(new Set(await Promise.all(range(0, 1000).map(() => logIn('right'))))).toEqual(new Set(['in']));
});

test('a flood of guesses is mostly refused unchecked, right one included, and holds up no other address', async () => {
  const { logIn } = await loginsOf('ada', 'right');
  await logIn('right');
  const guesses = range(0, 100).map((number) => logIn(`guess ${number}`));
  const [amid, elsewhere] = [logIn('right'), logIn('right', '127.0.0.2')];
  expect([await amid, await elsewhere]).toEqual(['too many logins are waiting', 'in']);
  expect(await Promise.all(guesses.slice(15))).toEqual(Array(85).fill('too many logins are waiting'));
});

test('a client that repeats an old password does not hold up the new one', async () => {
  const { logIn } = await loginsOf('ada', 'new');
  await logIn('old');
  const repeats = range(0, 100).map(() => logIn('old'));
  expect(await logIn('new')).toBe('in');
  expect(new Set(await Promise.all(repeats))).toEqual(new Set(['wrong user name or password']));
});

test('waits grow with failures, and are forgotten after a minute', () => {
  const clock = { time: 0, now: () => clock.time };
  const throttle = new GuessThrottle(clock);
  const waits = range(0, 9).map(() => {
    const wait = throttle.takeTurn('source');
    throttle.countFailure('source');
    clock.time += wait;
    return wait;
  });
  expect(waits).toEqual([0, 0, 0, 100, 200, 400, 800, 1000, 1000]);
  clock.time += 60_000;
  expect(throttle.takeTurn('source')).toBe(0);
});

test.each(['sha256', 'sha512', 'md5'])(
  "RabbitMQ's %s hash lets its user in, until the password is changed",
  async (digest) => {
    const broker = await testBroker();
    const salt = Buffer.of(1, 2, 3, 4);
    const hash = Buffer.concat([salt, createHash(digest).update(salt).update('pässword').digest()]).toString(
      'base64',
    );
    await apiAs(broker).put('users/ada', {
      password_hash: hash,
      hashing_algorithm: `rabbit_password_hashing_${digest}`,
      tags: 'management',
    });
    const statusWith = async (password) =>
      (await apiAs(broker, `ada:${password}`).call('GET', 'whoami')).status;
    expect([await statusWith('pässword'), await statusWith('password')]).toEqual([200, 401]);
    await apiAs(broker).put('users/ada', { password: 'password' });
    expect([await statusWith('pässword'), await statusWith('password')]).toEqual([401, 200]);
  },
);

test('a user with no password cannot log in with an empty one', async () => {
  const broker = await testBroker();
  await apiAs(broker).put('users/ada', { password_hash: '', tags: 'management' });
  expect((await apiAs(broker, 'ada:').call('GET', 'whoami')).status).toBe(401);
});

test('the default user replaces guest, at the first start only', async () => {
  const dataDir = await temporaryFolder();
  const first = await testBroker({
    dataDir,
    defaultUser: 'ada',
    defaultPassword: 'p@ss/1',
    defaultVhost: 'shop',
  });
  await (await openChannel(first)).channel.assertQueue('work');
  await first.close();

  const second = await testBroker({ dataDir, defaultUser: 'eve', defaultPassword: 'other' });
  const ada = apiAs(second, 'ada:p@ss/1');
  expect((await ada.get('users')).map(({ name }) => name)).toEqual(['ada']);
  expect(await ada.get('queues')).toMatchObject([{ vhost: 'shop', name: 'work' }]);
  expect(await ada.get('vhosts')).toHaveLength(1);
});

test('no password reaches the log or an answer', async () => {
  const { logger, log } = captureLog('trace');
  const broker = await testBroker({ logger });
  const admin = apiAs(broker);
  const answers = [
    await admin.call('PUT', 'users/ada', { password: 'hunter2', tags: 7 }),
    await admin.call('PUT', 'users/ada', Buffer.from('{"password": hunter2}')),
    await admin.call('PUT', 'users/ada', Buffer.from('hunter2')),
    await admin.call('PUT', 'users/ada', { password_hash: 'hunter2' }),
    await admin.call('POST', 'definitions', { users: [{ name: 'ada', password: ['hunter2'] }] }),
    await apiAs(broker, 'guest:hunter2').call('GET', 'whoami'),
    await apiAs(broker, 'hunter2:guest').call('GET', 'whoami'),
  ];
  await expect(openChannel({ url: broker.url.replace(':guest@', ':hunter2@') })).rejects.toThrow(
    /ACCESS.REFUSED/,
  );
  expect(answers.map(({ status }) => status)).toEqual([400, 400, 400, 400, 400, 401, 401]);
  expect(log).toHaveLength(3);
  expect(JSON.stringify([log, answers])).not.toContain('hunter2');
});
