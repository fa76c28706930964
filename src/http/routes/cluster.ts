import { z } from 'zod';
import { preconditionFailed } from '../../base/errors.js';
import type { Management } from '../../cluster/management/management.js';
import { onAnyNode } from '../cluster/serving.js';
import { type ApiContext, route } from '../route.js';

const role = 'administrator';

const NODE_ACTIONS = {
  drain: 'Have a node hand over its vhosts, and take no more',
  resume: 'Take a drained or removed node back into service',
  remove: "Move a node's copies to the others, and forget it once it stops",
};

function clusterOf({ cluster }: ApiContext): Management {
  if (cluster) return cluster;
  throw preconditionFailed('this broker is a single node; a cluster is started with "leveret serve --etcd"');
}

export const clusterRoutes = onAnyNode(
  route(
    'GET /api/cluster',
    { role: 'monitoring', summary: "Show the nodes, and each vhost's copies" },
    (request) => clusterOf(request).status.report(),
  ),

  ...(['drain', 'resume', 'remove'] as const).map((action) =>
    route(
      `POST /api/cluster/nodes/:node/${action}`,
      { role, summary: NODE_ACTIONS[action] },
      async (request) => {
        await clusterOf(request).node.operations[action](request.params.node);
      },
    ),
  ),

  route(
    'POST /api/cluster/rebalance',
    { role, summary: 'Even out copies and leaders among the active nodes' },
    async (request) => {
      const ids = new Set(await clusterOf(request).node.operations.rebalance());
      return {
        moving: request.caller.vhosts().flatMap(({ name, record }) => (ids.has(record.id) ? name : [])),
      };
    },
  ),

  route(
    'POST /api/cluster/vhosts/:vhost/promote',
    {
      role,
      summary: 'Let a copy lead that is not in sync, and lose what it lacks',
      body: z.object({ node: z.string() }),
    },
    async (request) => {
      const { operations } = clusterOf(request).node;
      await operations.promote(request.caller.vhost(request.params.vhost).record.id, request.body.node);
    },
  ),
);
