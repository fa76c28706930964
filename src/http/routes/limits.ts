import { z } from 'zod';
import { USER_LIMITS } from '../../broker/access/users.js';
import { withLimit } from '../../broker/catalog-draft.js';
import { VHOST_LIMITS } from '../../broker/vhost-record.js';
import { integer, parseShape } from '../../definitions/shapes.js';
import { listedAsIs } from '../lists.js';
import { type ApiRequest, route } from '../route.js';
import { listRoutes } from './list-routes.js';
import { findUsers } from './users.js';

const role = 'administrator';
const body = z.object({ value: integer.describe('Negative for no limit') });

type Value = { value: number } | undefined;

function setVhostLimit({ broker, params, body }: ApiRequest<Record<'vhost' | 'limit', string>, Value>) {
  const { limit } = parseShape(z.object({ limit: z.enum(VHOST_LIMITS) }), params);
  return broker.change((draft) => {
    draft.putVhost(params.vhost, { limits: withLimit(draft.vhost(params.vhost).limits, limit, body?.value) });
  });
}

function setUserLimit({ broker, params, body }: ApiRequest<Record<'user' | 'limit', string>, Value>) {
  const { limit } = parseShape(z.object({ limit: z.enum(USER_LIMITS) }), params);
  return broker.change((draft) => {
    draft.putUser(params.user, { limits: withLimit(draft.user(params.user).limits, limit, body?.value) });
  });
}

function hasLimits({ value }: { value: object }): boolean {
  return Object.keys(value).length > 0;
}

export const limitRoutes = [
  ...listRoutes(
    ['/api/vhost-limits', '/api/vhost-limits/:vhost'],
    'management',
    'List vhost limits',
    ({ caller, params }) =>
      caller
        .vhosts(params.vhost)
        .map(({ record }) => ({ vhost: record.name, value: record.limits }))
        .filter(hasLimits)
        .map(listedAsIs),
  ),
  route(
    'PUT /api/vhost-limits/:vhost/:limit',
    { role, summary: `Set one of ${VHOST_LIMITS.join(', ')}`, body },
    setVhostLimit,
  ),
  route('DELETE /api/vhost-limits/:vhost/:limit', { role, summary: 'Remove a vhost limit' }, setVhostLimit),

  ...listRoutes(
    ['/api/user-limits', '/api/user-limits/:user'],
    role,
    'List user limits',
    ({ broker, params }) =>
      findUsers(broker, params.user)
        .map(({ name, limits }) => ({ user: name, value: limits }))
        .filter(hasLimits)
        .map(listedAsIs),
  ),
  route(
    'PUT /api/user-limits/:user/:limit',
    { role, summary: `Set one of ${USER_LIMITS.join(', ')}`, body },
    setUserLimit,
  ),
  route('DELETE /api/user-limits/:user/:limit', { role, summary: 'Remove a user limit' }, setUserLimit),
];
