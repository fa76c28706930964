import {
  type ClusterReport,
  etcdAlarmOf,
  followerStateOf,
  lossByPromoting,
  nodeStateOf,
} from '../../../display/cluster.js';
import { counted, quoted } from '../../../display/format.js';
import { below, collection, resource, vhostAt } from '../client/resources.js';
import { command, type Group } from '../command.js';
import { YES } from '../options.js';
import { type Fields, table } from '../terminal/table.js';
import { drainOf, moveOf, removalOf, reopeningOf, waitFor, waitOption } from './cluster-progress.js';

const CLUSTER = collection('cluster');

const NODE_FIELDS: Fields = {
  node: 'name',
  state: 'state',
  address: 'address',
  version: 'version',
  leaders: 'leaders',
  copies: 'copies',
};
const VHOST_FIELDS: Fields = {
  vhost: 'name',
  state: 'state',
  leader: 'leader',
  epoch: 'epoch',
  'in-sync': 'in_sync',
  followers: [
    'followers',
    (all: ClusterReport['vhosts'][0]['followers']) => all.map(followerStateOf).join('; '),
  ],
};

function nodeAction(node: string, action: string) {
  return resource(['cluster', 'nodes', node, action], `node ${quoted(node)}`);
}

function describe(report: ClusterReport): string[] {
  const { nodes, vhosts, replicas, min_in_sync } = report;
  const alarm = etcdAlarmOf(report);
  return [
    ...(alarm ? [alarm, ''] : []),
    ...table(
      nodes.map((node) => ({ ...node, state: nodeStateOf(node) })),
      NODE_FIELDS,
    ),
    '',
    ...table(vhosts, VHOST_FIELDS),
    '',
    `Copies of each vhost: ${replicas} wanted, and ${min_in_sync} in sync needed to confirm.`,
  ];
}

export const cluster: Group = {
  noun: 'cluster',
  describe: 'Show a cluster, and move vhosts between its nodes',
  commands: [
    command({
      usage: 'status',
      describe: "Show the nodes, and each vhost's leader and copies",
      examples: [['cluster status', 'The whole cluster, from any node']],
      async run(_args, { api, output }) {
        const report = await api.get<ClusterReport>(CLUSTER);
        await output.show(report, () => describe(report));
      },
    }),
    command({
      usage: 'rebalance',
      describe: 'Even out copies and leaders among the active nodes',
      options: waitOption(600),
      examples: [['cluster rebalance', 'After a node has been added or restarted']],
      async run({ wait }, context) {
        const { moving } = await context.api.post<{ moving: string[] }>(below(CLUSTER, '/rebalance'), {});
        const outcome =
          moving.length > 0 ? `Moved ${counted(moving.length, 'vhost')}.` : 'Nothing needs to move.';
        await waitFor(context, wait, moveOf(moving), outcome);
      },
    }),
    command({
      usage: 'drain <node>',
      describe: 'Have a node hand over its vhosts, until it is resumed or restarted',
      options: waitOption(60),
      examples: [['cluster drain mq-2', 'Before it is stopped for an upgrade']],
      async run({ node, wait }, context) {
        const before = await context.api.get<ClusterReport>(CLUSTER);
        await context.api.post(nodeAction(node, 'drain'), {});
        await waitFor(context, wait, drainOf(node, before), `Drained ${node}. It keeps its copies.`);
      },
    }),
    command({
      usage: 'resume <node>',
      describe: 'Take a drained or removed node back into service',
      examples: [['cluster resume mq-2', 'It may lead again']],
      async run({ node }, { api, output }) {
        await api.post(nodeAction(node, 'resume'), {});
        await output.done(`Resumed ${node}. "leveret cluster rebalance" gives it vhosts to lead.`);
      },
    }),
    command({
      usage: 'remove <node>',
      describe: "Move a node's copies to the others, and forget it once it stops",
      options: { ...waitOption(600), ...YES },
      examples: [['cluster remove mq-2', 'It may be running, or gone for good']],
      async run({ node, wait }, context) {
        await context.input.confirm(
          () => `Remove ${node}, which deletes its copies once other nodes have them?`,
        );
        await context.api.post(nodeAction(node, 'remove'), {});
        await waitFor(
          context,
          wait,
          removalOf(node),
          `Removed ${node}. It can be stopped, and its data deleted.`,
        );
      },
    }),
    command({
      // Not <vhost>, which is an option of every command.
      usage: 'promote <vhost-name> <node>',
      describe: 'Let a copy lead that is not in sync, and lose what it lacks',
      options: { ...waitOption(60), ...YES },
      examples: [['cluster promote shop mq-3', 'When all the in-sync copies of shop are gone for good']],
      async run({ 'vhost-name': name, node, wait }, context) {
        const { api, input, output } = context;
        const { label } = vhostAt(name);
        const vhost = (await api.get<ClusterReport>(CLUSTER)).vhosts.find((each) => each.name === name);
        if (!vhost) throw new Error(`${label} not found`);
        if (vhost.leader)
          throw new Error(`${label} has a leader, ${vhost.leader}; promote is for one that has none`);
        output.note(lossByPromoting(vhost, node));
        await input.confirm(() => `Promote ${node}?`);
        await api.post(resource(['cluster', 'vhosts', name, 'promote'], label), { node });
        await waitFor(context, wait, reopeningOf(name), `Promoted ${node} for ${label}.`);
      },
    }),
  ],
};
