import { z } from 'zod';
import { preconditionFailed } from '../../base/errors.js';
import type { User } from '../../broker/access/users.js';
import type { Broker } from '../../broker/broker.js';
import { passwordFrom } from '../../definitions/from-json.js';
import { userShape } from '../../definitions/shapes.js';
import { userJson } from '../../definitions/to-json.js';
import { byName, listedAsIs } from '../lists.js';
import { notFound } from '../refusals.js';
import { NO_CONTENT, putReply, route } from '../route.js';
import { listRoutes } from './list-routes.js';

const role = 'administrator';

/** The named user, or else all users, sorted by name. */
export function findUsers(broker: Broker, name?: string): User[] {
  return name === undefined
    ? [...broker.users.values()].sort(byName)
    : [broker.users.get(name) ?? notFound()];
}

export const userRoutes = [
  route(
    'GET /api/whoami',
    { role: 'management', summary: 'Show who is logged in' },
    ({ caller: { user } }) => ({ name: user.name, tags: user.tags }),
  ),

  ...listRoutes(['/api/users'], role, 'List users', ({ broker }) =>
    findUsers(broker).map(userJson).map(listedAsIs),
  ),
  ...listRoutes(['/api/users/without-permissions'], role, 'List users who may use no vhost', ({ broker }) =>
    findUsers(broker)
      .filter((user) => user.permissions.length === 0)
      .map(userJson)
      .map(listedAsIs),
  ),

  route('GET /api/users/:user', { role, summary: 'Show a user' }, ({ broker, params }) =>
    userJson(broker.users.get(params.user) ?? notFound()),
  ),

  route(
    'PUT /api/users/:user',
    { role, summary: 'Create or change a user; what is left out stays', body: userShape },
    async ({ broker, params, body }) => {
      if (body.password !== undefined && body.password_hash)
        throw preconditionFailed('give password or password_hash, not both');
      const password = await passwordFrom(body, broker.logins);
      return broker.change((draft) => {
        if (!password && !draft.users.has(params.user))
          throw preconditionFailed('a new user needs a password, or an empty password_hash for none');
        return putReply(draft.putUser(params.user, { password, tags: body.tags }));
      });
    },
  ),

  route(
    'DELETE /api/users/:user',
    { role, summary: 'Delete a user and close its connections' },
    ({ broker, params }) =>
      broker.change((draft) => (draft.users.delete(params.user) ? NO_CONTENT : notFound())),
  ),

  route(
    'POST /api/users/bulk-delete',
    { role, summary: 'Delete several users', body: z.object({ users: z.array(z.string()) }) },
    ({ broker, body }) =>
      broker.change((draft) => {
        for (const name of body.users) draft.users.delete(name);
      }),
  ),
];
