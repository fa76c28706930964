import { z } from 'zod';
import { hasRole } from '../../broker/access/roles.js';
import type { Vhost } from '../../broker/vhost.js';
import { findShovel, type ShovelRecord } from '../../broker/vhost-record.js';
import { name, table } from '../../definitions/shapes.js';
import { assertMayDefine, draftShovel, mayName, urisOf } from '../../definitions/shovel-draft.js';
import { parkingNameOf } from '../../definitions/shovel-parking.js';
import { shovelShape } from '../../definitions/shovel-shape.js';
import { onAnyNode } from '../cluster/serving.js';
import { listedAsIs } from '../lists.js';
import { jsonSchema } from '../openapi.js';
import { notAuthorised, notFound } from '../refusals.js';
import { type ApiContext, type ApiRequest, NO_CONTENT, putReply, type Route, route } from '../route.js';
import { maskedShovelJson, shovelsOf, shovelView } from '../views/shovel-views.js';
import { listRoutes } from './list-routes.js';

type Named = ApiRequest<{ vhost: string; name: string }>;
type View = (context: ApiContext, vhost: Vhost, shovel: ShovelRecord) => object;

const role = 'policymaker';
/** The value is stored as it is given, so its shape only documents it here. */
const body = z.object({
  value: table.meta(jsonSchema(shovelShape)),
});

const redriveShape = z.object({ count: z.int().positive().optional(), queue: name.optional() });

const definition: View = (_, vhost, shovel) => ({ vhost: vhost.name, ...maskedShovelJson(shovel) });
const status: View = ({ shovels }, vhost, shovel) => shovelView(shovels, vhost, shovel);

function find({ caller, params }: Named): [Vhost, ShovelRecord] {
  const vhost = caller.vhost(params.vhost);
  return [vhost, findShovel(vhost.record, params.name) ?? notFound()];
}

function lists(base: `/${string}`, needs: Route['role'], summary: string, view: View): Route[] {
  return listRoutes([base, `${base}/:vhost`], needs, summary, (request) =>
    request.caller
      .vhosts(request.params.vhost)
      .flatMap((vhost) => shovelsOf(vhost).map((shovel) => listedAsIs(view(request, vhost, shovel)))),
  );
}

function remove({ broker, params }: Named) {
  return broker.change((draft) => (draft.deleteShovel(params.vhost, params.name) ? NO_CONTENT : notFound()));
}

/**
 * Without these checks, a policymaker could publish as the shovel's user, or take over a shovel to read its
 * parked messages.
 */
function assertMayRedrive({ broker, caller: { user } }: Named, vhost: Vhost, shovel: ShovelRecord): void {
  if (hasRole(user, 'administrator')) return;
  if (shovel.user !== user.name) notAuthorised("Only an administrator may redrive another user's shovel");
  if (!urisOf(shovel.value).every((uri) => mayName(user, uri)))
    notAuthorised('Only an administrator may redrive a shovel that names a remote address or another user');
  broker.rights.of(user, vhost.name).require('read', 'queue', parkingNameOf(shovel.name));
}

export const shovelRoutes = [
  ...onAnyNode(
    ...lists(
      '/api/parameters/shovel',
      role,
      'List the definitions of shovels, without passwords',
      definition,
    ),
    route(
      'GET /api/parameters/shovel/:vhost/:name',
      { role, summary: "Show a shovel's definition, without passwords" },
      (request) => definition(request, ...find(request)),
    ),
    route(
      'PUT /api/parameters/shovel/:vhost/:name',
      { role, summary: 'Create or replace a shovel', body, bodyLimit: 32 * 1024 },
      ({ broker, caller, params, body: { value } }) =>
        broker.change((draft) => {
          const request = { ...params, value, creator: caller.user };
          assertMayDefine(draft, request);
          return putReply(draftShovel(draft, request));
        }),
    ),
    route('DELETE /api/parameters/shovel/:vhost/:name', { role, summary: 'Delete a shovel' }, remove),
  ),

  ...lists('/api/shovels', 'management', 'List shovels with their status', status),
  route(
    'GET /api/shovels/vhost/:vhost/:name',
    { role: 'management', summary: "Show a shovel's status" },
    (request) => status(request, ...find(request)),
  ),
  ...onAnyNode(route('DELETE /api/shovels/vhost/:vhost/:name', { role, summary: 'Delete a shovel' }, remove)),
  route(
    'DELETE /api/shovels/vhost/:vhost/:name/restart',
    { role, summary: 'Restart a shovel' },
    (request) => {
      const [vhost, { name }] = find(request);
      request.shovels.restart(vhost, name);
    },
  ),
  route(
    'POST /api/shovels/vhost/:vhost/:name/redrive',
    { role, summary: "Send a shovel's parked messages to its destination", body: redriveShape },
    (request) => {
      const [vhost, shovel] = find(request);
      assertMayRedrive(request, vhost, shovel);
      return request.shovels.redrive(vhost, shovel.name, request.body);
    },
  ),
];
