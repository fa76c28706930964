import { describe, expect } from 'vitest';
import { A_STRING, badRequest, CREATED, NO_CONTENT, NOT_FOUND } from '../support/answers.ts';
import { FULL_RIGHTS } from '../support/api.ts';
import { differs } from '../support/broker.ts';
import { QUIET } from '../support/errors.ts';
import { test } from '../support/managed-test.ts';
import { hashedPassword, saltOf } from '../support/password-hash.ts';

describe('users', () => {
  test('PUT is 201 and then 204; DELETE is 204 and then 404', async ({ api, tenant }) => {
    const { name, password } = tenant.newLogin();
    const path = `/users/${name}`;
    expect(await api.answer('PUT', path, { password, tags: '' })).toEqual(CREATED);
    expect(await api.answer('PUT', path, { password, tags: 'management' })).toEqual(NO_CONTENT);
    expect(await api.get('/users')).toContainEqual(expect.objectContaining({ name, tags: ['management'] }));
    expect(await api.answer('DELETE', path)).toEqual(NO_CONTENT);
    expect(await api.answer('DELETE', path)).toEqual(NOT_FOUND);
    expect(await api.answer('GET', path)).toEqual(NOT_FOUND);
  });

  test.for([
    { given: '', tags: [] },
    { given: 'monitoring, custom', tags: ['monitoring', 'custom'] },
    { given: ['monitoring', 'custom'], tags: ['monitoring', 'custom'] },
  ])('tags given as $given come back as an array', async ({ given, tags }, { api, tenant }) => {
    const { name, password } = tenant.newLogin();
    await api.put(`/users/${name}`, { password, tags: given });
    expect(await api.get(`/users/${name}`)).toMatchObject({ name, tags });
  });

  test('a password is shown only as a salted hash', async ({ api, tenant }) => {
    const { name, password } = await tenant.user();
    const user = await api.get(`/users/${name}`);
    expect(JSON.stringify(user)).not.toContain(password);
    expect(user).toMatchObject(
      differs({
        leveret: { password_hash: A_STRING, hashing_algorithm: 'leveret_password_hashing_scrypt' },
        rabbitmq: hashedPassword(password, 'sha256', saltOf(user.password_hash)),
      }),
    );
  });

  test.for(['sha256', 'sha512'])(
    'a %s hash logs in, and is kept as given',
    async (algorithm, { api, tenant }) => {
      const user = tenant.newLogin();
      const hashed = hashedPassword(user.password, algorithm);
      await api.put(`/users/${user.name}`, { ...hashed, tags: 'management' });
      await tenant.grant(user, FULL_RIGHTS);
      expect(await (await tenant.openRaw(user)).roundTrip()).toMatchObject(QUIET);
      expect(await api.as(user).status('GET', '/whoami')).toBe(200);
      expect(await api.as({ ...user, password: 'wrong' }).status('GET', '/whoami')).toBe(401);
      expect(await api.get(`/users/${user.name}`)).toMatchObject(hashed);
    },
  );

  test('a hash with no algorithm is SHA-256', async ({ api, tenant }) => {
    const user = tenant.newLogin();
    const { password_hash } = hashedPassword(user.password);
    await api.put(`/users/${user.name}`, { password_hash, tags: 'management' });
    expect(await api.as(user).status('GET', '/whoami')).toBe(200);
  });

  test('an empty hash makes a user who cannot log in with a password', async ({ api, tenant }) => {
    const { name } = tenant.newLogin();
    await api.put(`/users/${name}`, { password_hash: '', tags: 'management' });
    expect(await api.get(`/users/${name}`)).toMatchObject({ password_hash: '' });
    expect(await api.as({ name, password: '' }).status('GET', '/whoami')).toBe(401);
  });

  test('a new password ends the old one at once', async ({ api, tenant }) => {
    const user = await tenant.user({ tags: 'management' });
    await api.as(user).get('/whoami');
    await api.put(`/users/${user.name}`, { password: 'pass:wörd', tags: 'management' });
    expect(await api.as(user).status('GET', '/whoami')).toBe(401);
    expect(await api.as({ ...user, password: 'pass:wörd' }).status('GET', '/whoami')).toBe(200);
  });

  test('those without permissions are listed, and deleted in bulk', async ({ api, tenant }) => {
    const [idle, busy] = [await tenant.user({ rights: null }), await tenant.user()];
    const listed = await api.names('/users/without-permissions');
    expect([listed.includes(idle.name), listed.includes(busy.name)]).toEqual([true, false]);
    expect(await api.answer('POST', '/users/bulk-delete', { users: [idle.name, busy.name] })).toEqual(
      NO_CONTENT,
    );
    for (const { name } of [idle, busy]) expect(await api.status('GET', `/users/${name}`)).toBe(404);
  });
});

describe.for([
  { kind: 'permissions', body: { configure: '^a', write: '^b', read: '^c' }, shown: (entry) => entry },
  {
    kind: 'topic-permissions',
    body: { exchange: 'amq.topic', write: '^b', read: '^c' },
    shown: (entry) => [entry],
  },
])('$kind', ({ kind, body, shown }) => {
  test('are set, listed and deleted', async ({ api, tenant, vhost }) => {
    const { name: user } = await tenant.user({ rights: null });
    const path = `/${kind}/${vhost}/${user}`;
    const entry = { user, vhost, ...body };
    expect(await api.answer('GET', path)).toEqual(NOT_FOUND);
    expect(await api.answer('PUT', path, { ...body, read: '' })).toEqual(CREATED);
    expect(await api.answer('PUT', path, body)).toEqual(NO_CONTENT);
    expect(await api.get(path)).toEqual(shown(entry));
    expect(await api.get(`/users/${user}/${kind}`)).toEqual([entry]);
    expect(await api.get(`/vhosts/${vhost}/${kind}`)).toContainEqual(entry);
    expect(await api.get(`/${kind}`)).toContainEqual(entry);
    expect(await api.answer('DELETE', path)).toEqual(NO_CONTENT);
    expect(await api.answer('DELETE', path)).toEqual(NOT_FOUND);
  });

  test('need every field, valid patterns, a user and a vhost', async ({ api, tenant, vhost }) => {
    const { name: user } = await tenant.user({ rights: null });
    const put = (path, fields) => api.answer('PUT', `/${kind}/${path}`, { ...body, ...fields });
    expect.soft(await put(`${vhost}/${user}`, { read: undefined })).toEqual(badRequest());
    expect.soft(await put(`${vhost}/${user}`, { read: '(' })).toEqual(badRequest());
    expect.soft(await put(`${vhost}/${user}-missing`, {})).toEqual(badRequest());
    expect.soft(await put(`${vhost}-missing/${user}`, {})).toEqual(badRequest());
    expect(await api.get(`/users/${user}/${kind}`)).toEqual([]);
  });

  test('go with their user', async ({ api, tenant, vhost }) => {
    const { name, password } = await tenant.user({ rights: null });
    await api.put(`/${kind}/${vhost}/${name}`, body);
    await api.delete(`/users/${name}`);
    await api.put(`/users/${name}`, { password, tags: '' });
    expect(await api.get(`/users/${name}/${kind}`)).toEqual([]);
  });
});
