import { preconditionFailed } from '../../base/errors.js';
import type { User } from '../../broker/access/users.js';
import type { CatalogDraft } from '../../broker/catalog-draft.js';
import { permissionShape, topicPermissionShape } from '../../definitions/shapes.js';
import { permissionsJson, topicPermissionsJson } from '../../definitions/to-json.js';
import { listedAsIs } from '../lists.js';
import { notFound } from '../refusals.js';
import { type ApiRequest, NO_CONTENT, putReply, type Route, route } from '../route.js';
import { listRoutes } from './list-routes.js';
import { findUsers } from './users.js';

const role = 'administrator';

type ToJson = (user: User) => { vhost: string }[];

/** The permissions of the user and the vhost that the path names. Either may be left out. */
function matching(
  { broker, caller, params }: ApiRequest<{ user?: string; vhost?: string }>,
  toJson: ToJson,
): object[] {
  const vhost = params.vhost === undefined ? undefined : caller.vhost(params.vhost);
  return findUsers(broker, params.user)
    .flatMap(toJson)
    .filter((permission) => !vhost || permission.vhost === vhost.name);
}

function lists(kind: 'permissions' | 'topic-permissions', toJson: ToJson): Route[] {
  return listRoutes(
    [`/api/${kind}`, `/api/vhosts/:vhost/${kind}`, `/api/users/:user/${kind}`],
    role,
    `List ${kind.replace('-', ' ')}`,
    (request) => matching(request, toJson).map(listedAsIs),
  );
}

/** RabbitMQ answers 400 here, not 404. */
function requireBoth(draft: CatalogDraft, { user, vhost }: { user: string; vhost: string }): void {
  if (!draft.users.has(user) || !draft.vhosts.has(vhost)) throw preconditionFailed('vhost_or_user_not_found');
}

function deleteTopics({ broker, params }: ApiRequest<{ user: string; vhost: string; exchange?: string }>) {
  return broker.change((draft) =>
    draft.deleteTopicPermissions(params.user, params.vhost, params.exchange) ? NO_CONTENT : notFound(),
  );
}

export const permissionRoutes = [
  ...lists('permissions', permissionsJson),
  ...lists('topic-permissions', topicPermissionsJson),

  route(
    'GET /api/permissions/:vhost/:user',
    { role, summary: "Show a user's permissions in a vhost" },
    (request) => matching(request, permissionsJson)[0] ?? notFound(),
  ),

  route(
    'PUT /api/permissions/:vhost/:user',
    { role, summary: "Set a user's permissions in a vhost", body: permissionShape },
    ({ broker, params, body }) =>
      broker.change((draft) => {
        requireBoth(draft, params);
        return putReply(draft.putPermission(params.user, { vhost: params.vhost, ...body }));
      }),
  ),

  route(
    'DELETE /api/permissions/:vhost/:user',
    { role, summary: 'Take a vhost from a user' },
    ({ broker, params }) =>
      broker.change((draft) => (draft.deletePermission(params.user, params.vhost) ? NO_CONTENT : notFound())),
  ),

  route(
    'GET /api/topic-permissions/:vhost/:user',
    { role, summary: "Show a user's topic permissions in a vhost" },
    (request) => {
      const permissions = matching(request, topicPermissionsJson);
      return permissions.length > 0 ? permissions : notFound();
    },
  ),

  route(
    'PUT /api/topic-permissions/:vhost/:user',
    { role, summary: "Set a user's permissions on a topic exchange", body: topicPermissionShape },
    ({ broker, params, body }) =>
      broker.change((draft) => {
        requireBoth(draft, params);
        return putReply(draft.putTopicPermission(params.user, { vhost: params.vhost, ...body }));
      }),
  ),

  route(
    'DELETE /api/topic-permissions/:vhost/:user',
    { role, summary: "Remove a user's topic permissions in a vhost" },
    deleteTopics,
  ),
  route(
    'DELETE /api/topic-permissions/:vhost/:user/:exchange',
    { role, summary: "Remove a user's permissions on a topic exchange" },
    deleteTopics,
  ),
];
