import type { ClusterReport, FollowerReport, NodeReport, VhostReport } from '../../display/cluster.js';
import type { Cluster } from '../cluster.js';
import type { Replicator } from '../replication/replicator.js';
import { holdersOf } from '../state/records.js';
import { within } from '../timing.js';

/** The name that nodes of every version know it by. */
const SERVICE = 'survey';
const REFRESH_MS = 500;

/** What only a vhost's leader knows. */
interface LeaderStatus {
  vhost: string;
  epoch: number;
  isOpen: boolean;
  hasEnoughCopies: boolean;
  isWaitingForEtcd: boolean;
  followers: FollowerReport[];
}

interface OwnReport {
  reachesEtcd: boolean;
  etcdRefusal: string | undefined;
  leads: LeaderStatus[];
}

/** The cluster's status for the API: the state in etcd, joined with each node's report on itself. */
export class ClusterStatus {
  constructor(private readonly cluster: Cluster) {
    cluster.peers.answer(SERVICE, () => this.own());
  }

  /** The vhosts that this node leads. */
  leads(): LeaderStatus[] {
    const { broker, replicas } = this.cluster;
    return [...broker.vhosts.values()].flatMap(({ name, record, isRunning }) => {
      const leader = replicas.all.get(record.id)?.leader;
      if (!leader || leader.stepDown) return [];
      const { epoch, hasEnoughCopies, isWaitingForEtcd } = leader.replicator;
      return {
        vhost: name,
        epoch,
        isOpen: isRunning,
        hasEnoughCopies,
        isWaitingForEtcd,
        followers: followersOf(leader.replicator),
      };
    });
  }

  async report(): Promise<ClusterReport> {
    const { name, state, peers, broker } = this.cluster;
    if (state.isReachable)
      await within(
        REFRESH_MS,
        state.refresh().catch(() => {}),
      );
    const said = new Map<string, OwnReport>();
    const ask = async (node: string) => said.set(node, await peers.ask(node, SERVICE, {}));
    await Promise.allSettled(this.cluster.others.map(ask));
    said.set(name, this.own());

    const { view } = state;
    const leads = new Map(
      [...said.values()].flatMap(({ leads }) => leads.map((lead) => [`${lead.epoch} ${lead.vhost}`, lead])),
    );
    const vhosts = [...broker.vhosts.keys()].sort().map((vhost): VhostReport => {
      const id = broker.vhosts.get(vhost)?.record.id ?? '';
      const placement = view.vhosts.get(id) ?? { epoch: 0, replicas: [], inSync: [] };
      const lead = leads.get(`${placement.epoch} ${vhost}`);
      return {
        name: vhost,
        state: stateOf(lead),
        leader: view.leaderOf(id) ?? null,
        successor: placement.successor ?? null,
        epoch: placement.epoch,
        replicas: placement.replicas.toSorted(),
        in_sync: [...new Set(placement.inSync.map(({ node }) => node))].sort(),
        followers: lead?.followers ?? [],
      };
    });
    const holders = [...view.vhosts.values()].flatMap(holdersOf);
    const nodes = Array.from(view.nodes, ([node, record]): NodeReport => {
      const member = view.members.get(node);
      return {
        name: node,
        state: record.state,
        running: member !== undefined,
        answers: said.has(node),
        etcd_reachable: said.get(node)?.reachesEtcd ?? null,
        etcd_refusal: said.get(node)?.etcdRefusal ?? null,
        address: member ? `${member.host}:${member.port}` : null,
        version: member?.version ?? null,
        leaders: vhosts.filter(({ leader }) => leader === node).length,
        copies: holders.filter((holder) => holder === node).length,
      };
    });
    return {
      node: name,
      etcd_reachable: state.isReachable,
      etcd_refusal: nodes.find((node) => node.etcd_refusal)?.etcd_refusal ?? null,
      lease_seconds: state.leaseMs / 1000,
      replicas: view.cluster?.replicas ?? 0,
      min_in_sync: view.minInSync,
      nodes,
      vhosts,
    };
  }

  private own(): OwnReport {
    const { isReachable, refusal } = this.cluster.state;
    return { reachesEtcd: isReachable, etcdRefusal: refusal, leads: this.leads() };
  }
}

function stateOf(lead: LeaderStatus | undefined): VhostReport['state'] {
  if (!lead) return 'leaderless';
  if (!lead.hasEnoughCopies || lead.isWaitingForEtcd) return 'blocked';
  return lead.isOpen ? 'running' : 'opening';
}

function followersOf({ feeds, inSync, copy: { log } }: Replicator): FollowerReport[] {
  const healthy = inSync.healthy.map(({ node }) => node);
  return Array.from(feeds.values(), ({ node, state, synced, copy }) => ({
    node,
    state,
    in_sync: healthy.includes(node),
    lag_commits: copy === undefined ? null : log.last.sequence - synced,
    // Unknown for a disconnected follower, since the log may have dropped commits that it lacks.
    lag_bytes: state === 'following' ? log.bytesAfter(synced) : null,
  })).sort((a, b) => (a.node < b.node ? -1 : 1));
}
