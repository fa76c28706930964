// RabbitMQ's older way to a vhost's limits, which rabbitmqadmin still takes.

import { z } from 'zod';
import { withLimit } from '../../broker/catalog-draft.js';
import { VHOST_LIMITS, type VhostRecord } from '../../broker/vhost-record.js';
import { integer, objectOrEmptyList } from '../../definitions/shapes.js';
import { parametersJson } from '../../definitions/to-json.js';
import { onAnyNode } from '../cluster/serving.js';
import { listedAsIs } from '../lists.js';
import { type ApiRequest, NO_CONTENT, putReply, type Reply, route } from '../route.js';
import { maskedShovelJson, shovelsOf } from '../views/shovel-views.js';
import { listRoutes } from './list-routes.js';

const role = 'administrator';
const body = z.object({ value: objectOrEmptyList(z.partialRecord(z.enum(VHOST_LIMITS), integer)) });

function replaceLimits(
  { broker, params }: ApiRequest<{ vhost: string }>,
  given: VhostRecord['limits'],
): Promise<Reply> {
  const limits = VHOST_LIMITS.reduce<VhostRecord['limits']>(
    (all, limit) => withLimit(all, limit, given[limit]),
    {},
  );
  return broker.change((draft) => {
    const hadNone = Object.keys(draft.vhost(params.vhost).limits).length === 0;
    draft.putVhost(params.vhost, { limits });
    return putReply(hadNone);
  });
}

export const parameterRoutes = [
  ...listRoutes(
    ['/api/parameters'],
    'policymaker',
    'List limits, operator policies and shovels as runtime parameters',
    ({ caller }) =>
      caller
        .vhosts()
        .flatMap((vhost) =>
          [...parametersJson(vhost), ...shovelsOf(vhost).map(maskedShovelJson)].map((parameter) =>
            listedAsIs({ vhost: vhost.name, ...parameter }),
          ),
        ),
  ),

  ...onAnyNode(
    route(
      'PUT /api/parameters/vhost-limits/:vhost/limits',
      { role, summary: "Replace a vhost's limits", body },
      (request) => replaceLimits(request, request.body.value),
    ),

    route(
      'DELETE /api/parameters/vhost-limits/:vhost/limits',
      { role, summary: "Remove a vhost's limits" },
      (request) => replaceLimits(request, {}).then(() => NO_CONTENT),
    ),
  ),
];
