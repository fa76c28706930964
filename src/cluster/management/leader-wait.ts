// How long a request waits for a vhost's leader.
import type { Cluster } from '../cluster.js';
import { failoverMs } from '../timing.js';

/** Nodes that have only lost their leases, as after an outage of etcd, are back within this. */
const REJOIN_MS = 2000;

/** Whether enough of its copies are on running nodes. */
export function mayOpenSoon({ broker, state: { view } }: Cluster, vhost: string): boolean {
  const id = broker.vhosts.get(vhost)?.record.id ?? '';
  const isNew = view.vhosts.get(id)?.isNew ?? !view.vhosts.has(id);
  return isNew ? view.hasEnoughMembers : view.candidatesFor(id).length >= view.minInSync;
}

export function leaderWaitMs(cluster: Cluster, vhost: string): number {
  return mayOpenSoon(cluster, vhost) ? failoverMs(cluster.state.leaseMs) : REJOIN_MS;
}
