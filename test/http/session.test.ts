import { expect, onTestFinished, test, vi } from 'vitest';
import { testBroker } from '../support/broker.js';
import { addTenant, apiAs } from '../support/http.js';

async function logIn(broker, username = 'guest', password = 'guest', headers = {}) {
  const { call } = apiAs(broker, null);
  const answer = await call('POST', 'session', { username, password }, headers);
  const secrets = {
    cookie: answer.headers['set-cookie']?.[0].split(';')[0],
    'x-csrf-token': answer.body.csrf_token,
  };
  const status = async (changes = {}) =>
    (await call('GET', 'whoami', undefined, { ...secrets, ...changes })).status;
  return { ...answer, secrets, call, statusWith: status };
}

test('a request needs the cookie and the token of one session, from its own origin', async () => {
  const broker = await testBroker();
  const [one, other] = [await logIn(broker), await logIn(broker)];
  expect(one.headers['set-cookie'][0]).toMatch(/; HttpOnly; SameSite=Strict$/);
  expect(await one.statusWith()).toBe(200);
  for (const changes of [
    { cookie: '' },
    { cookie: other.secrets.cookie },
    { 'x-csrf-token': '' },
    { origin: 'http://elsewhere.example' },
    { host: `rebound.example:${broker.httpPort}` },
  ])
    expect(await one.statusWith(changes), JSON.stringify(changes)).toBe(401);
  expect((await one.call('GET', 'whoami', undefined, { cookie: one.secrets.cookie })).status).toBe(401);

  await one.call('DELETE', 'session', undefined, one.secrets);
  const ended = await one.call('GET', 'whoami', undefined, one.secrets);
  expect([ended.body.error, ended.headers['www-authenticate'], await other.statusWith()]).toEqual([
    'session_ended',
    undefined,
    200,
  ]);
});

test('a login is refused from another origin, with a wrong password, and without a tag', async () => {
  const broker = await testBroker();
  await addTenant(broker, 'plain', '');
  for (const answer of [
    await logIn(broker, 'guest', 'guest', { origin: 'http://elsewhere.example' }),
    await logIn(broker, 'guest', 'wrong'),
    await logIn(broker, 'plain', 'secret'),
  ])
    expect([answer.status, answer.headers['set-cookie'], answer.headers['www-authenticate']]).toEqual([
      401,
      undefined,
      undefined,
    ]);
});

test('the cookie is Secure behind a proxy with TLS', async () => {
  const broker = await testBroker();
  const { headers } = await logIn(broker, 'guest', 'guest', {
    host: 'localhost',
    origin: 'https://localhost',
  });
  expect(headers['set-cookie'][0]).toContain('; Secure');
});

test.each([
  ['a new password', (api) => api.put('users/ada', { password: 'other' })],
  ['the loss of its tag', (api) => api.put('users/ada', { tags: '' })],
  [
    'its deletion, though the name comes back',
    (api) =>
      api.delete('users/ada').then(() => api.put('users/ada', { password: 'secret', tags: 'management' })),
  ],
  ['twelve hours', () => vi.advanceTimersByTime(12 * 3_600_000)],
  [
    'a hundred later logins',
    (_api, broker) => Promise.all(Array.from({ length: 100 }, () => logIn(broker, 'ada', 'secret'))),
  ],
])('a session ends with %s', async (_what, end) => {
  vi.useFakeTimers({ toFake: ['Date', 'performance'] });
  onTestFinished(() => vi.useRealTimers());
  const broker = await testBroker();
  await addTenant(broker, 'ada');
  const session = await logIn(broker, 'ada', 'secret');
  expect(await session.statusWith()).toBe(200);
  await end(apiAs(broker), broker);
  expect(await session.statusWith()).toBe(401);
});

test('a session outlasts the import of an export', async () => {
  const broker = await testBroker();
  const [api, session] = [apiAs(broker), await logIn(broker)];
  await api.post('definitions', await api.get('definitions'));
  expect(await session.statusWith()).toBe(200);
});

test('the console needs no login, may load only from its own origin, and is sent once', async () => {
  const { call } = apiAs(await testBroker(), null);
  const { status, headers, text } = await call('GET', '/');
  expect([status, text.includes('console/main.js')]).toEqual([200, true]);
  expect(headers['content-security-policy']).toMatch(
    /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
  );
  expect((await call('GET', '/', undefined, { 'if-none-match': headers.etag })).status).toBe(304);
  expect((await call('GET', '/console/../../package.json')).status).toBe(401);
});
