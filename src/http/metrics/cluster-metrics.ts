import type { Management } from '../../cluster/management/management.js';
import type { FollowerReport } from '../../display/cluster.js';
import { type Exposition, labels, type MetricTable, type Sample } from './exposition.js';

const FOLLOWER_METRICS: MetricTable<FollowerReport> = {
  in_sync: ['Whether it is in sync and keeps up', ({ in_sync }) => Number(in_sync)],
  lag_commits: ['Commits that it has not synced', ({ lag_commits }) => lag_commits],
  lag_bytes: ['The size of those commits', ({ lag_bytes }) => lag_bytes],
};

/** Uses only this node's own state, so that a scrape never waits for another node. */
export function addCluster(out: Exposition, cluster: Management): void {
  const { state, forwarding, broker, membership } = cluster.node;
  const { view } = state;
  const leads = cluster.status.leads();
  const add: Exposition['add'] = (name, help, samples) => out.add(`leveret_cluster_${name}`, help, samples);

  add('etcd_reachable', 'Whether this node reaches etcd', Number(state.isReachable));
  add('etcd_refuses_writes', 'Whether etcd answers reads but takes no writes', Number(!!state.refusal));
  add(
    'etcd_compaction_denied',
    'Whether etcd denies a compaction that is due',
    Number(state.compactor.isDenied),
  );
  add('lease_seconds', 'The time of the lease that etcd has granted', state.leaseMs / 1000);
  add('leases_lost_total', 'How often this node has lost its lease', membership.losses);
  add('in_service', 'Whether clients should come to this node', Number(!cluster.whyNotInService()));
  add('replicas', 'The copies that a vhost should have', view.cluster?.replicas ?? 0);
  add('min_in_sync', 'With fewer copies in sync, publishers are blocked', view.minInSync);
  add('forwarded_connections', 'Clients that this node carries to a leader', forwarding.count);
  add(
    'node_up',
    'Whether a node that has not been removed has its lease',
    [...view.nodes]
      .filter(([, { state }]) => state !== 'removed')
      .map(([node]) => [labels({ node }), Number(view.members.has(node))]),
  );
  add(
    'vhost_leader',
    'Whether the vhost is open on this node',
    Array.from(broker.vhosts, ([vhost, { isRunning }]) => [labels({ vhost }), Number(isRunning)]),
  );
  const epochs = leads.map(({ vhost, epoch }): Sample => [labels({ vhost }), epoch]);
  add('vhost_epoch', 'Rises with each new leader', epochs);
  const copies = leads.map(
    ({ vhost, followers }): Sample => [
      labels({ vhost }),
      1 + followers.filter((each) => each.in_sync).length,
    ],
  );
  add('vhost_in_sync_copies', "Copies that are in sync and keep up, with the leader's", copies);
  const followers = leads.flatMap(({ vhost, followers }) =>
    followers.map((follower) => [labels({ vhost, follower: follower.node }), follower] as const),
  );
  out.addTable('leveret_cluster_follower_', FOLLOWER_METRICS, followers);
}
