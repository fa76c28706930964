import { expect } from 'vitest';
import { NO_RIGHTS } from '../support/api.ts';
import { connectionError } from '../support/errors.ts';
import { test } from '../support/managed-test.ts';

test('a vhost that does not exist is 530', async ({ tenant, vhost }) => {
  expect(await tenant.refusedOpen(await tenant.user(), `${vhost}-missing`)).toEqual(
    connectionError(530, `vhost ${vhost}-missing not found`, 'connection.open'),
  );
});

test('the empty name is not the vhost /', async ({ tenant, api }) => {
  expect(await tenant.refusedOpen(api.login, '')).toEqual(connectionError(530, 'vhost  not found'));
});

test.for(['', 'administrator'])(
  'a user with tags "%s" and no permissions there gets 530',
  async (tags, { tenant, vhost }) => {
    const user = await tenant.user({ tags, rights: null });
    expect(await tenant.refusedOpen(user)).toEqual(
      connectionError(530, `access to vhost '${vhost}' refused for user '${user.name}'`, 'connection.open'),
    );
  },
);

test('permissions on one vhost do not open another', async ({ tenant, neighbour }) => {
  expect(await neighbour.refusedOpen(await tenant.user())).toEqual(connectionError(530, 'access to vhost…'));
});

test('permissions that allow nothing still open the vhost', async ({ tenant }) => {
  const { raw } = await tenant.openWith(NO_RIGHTS);
  expect(await raw.reply('basic.qos')).toMatchObject({ method: 'basic.qos-ok' });
});
