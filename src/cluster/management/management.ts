import type { Vhost } from '../../broker/vhost.js';
import type { ClusterAlarms } from '../../display/cluster.js';
import type { Cluster } from '../cluster.js';
import { holdersOf } from '../state/records.js';
import { Backups } from './backups.js';
import { ClusterStatus } from './cluster-status.js';
import { Imports } from './imports.js';
import { LeaderService } from './leader-service.js';
import { ScatterGather, type Share } from './scatter-gather.js';

/** If etcd is down for all nodes, their heartbeats all say so after this long. */
const ALONE_MS = 5000;

/** A cluster as the management API uses it. The API imports only its type, so a single node loads none of this. */
export class Management {
  readonly status: ClusterStatus;
  readonly imports: Imports;
  readonly backups: Backups;

  constructor(readonly node: Cluster) {
    this.status = new ClusterStatus(node);
    this.imports = new Imports(node);
    this.backups = new Backups(node);
  }

  /** The same on every node. */
  get name(): string {
    return `leveret-${this.node.state.view.cluster?.id.slice(0, 8)}`;
  }

  atLeaders<Request, Answer>(service: string, work: (request: Request) => Promise<Answer>) {
    return new LeaderService(this.node, service, work);
  }

  fromAll<Request>(service: string, share: (request: Request, vhosts: string[]) => Promise<Share<unknown>>) {
    return new ScatterGather(this.node, service, share);
  }

  /** The vhost's leader and copies, under the field names that RabbitMQ uses for a quorum queue. */
  copiesOf({ record: { id } }: Vhost) {
    const { view } = this.node.state;
    const placement = view.vhosts.get(id);
    const members = placement ? holdersOf(placement).sort() : [];
    return { leader: view.leaderOf(id), members, online: members.filter((node) => view.members.has(node)) };
  }

  /** Why clients should go to another node, if they should. An outage of etcd alone is no reason: leaders go on. */
  whyNotInService(): string | undefined {
    const { name, life, state, heartbeats, others, isStopping } = this.node;
    const standing = state.view.nodes.get(name)?.state;
    if (isStopping) return 'The node is stopping';
    if (standing !== 'active') return `The node is ${standing ?? 'not in the cluster'}`;
    if (state.isReachable)
      return state.view.members.get(name)?.life === life ? undefined : 'The node has lost its lease';
    if (state.msSinceRead > ALONE_MS && heartbeats.isTrueOfAny(({ reachesEtcd }) => reachesEtcd))
      return 'The node has lost etcd, which others reach';
    const isCutOff = others.length > 0 && heartbeats.latest.size === 0;
    return isCutOff ? 'The node reaches neither etcd nor another node' : undefined;
  }

  get isAnyLowOnDisk(): boolean {
    return this.node.heartbeats.isTrueOfAny(({ isLowOnDisk }) => isLowOnDisk);
  }

  /** @param silent the nodes that did not answer this request */
  alarms(vhosts: readonly Vhost[], silent: readonly string[]): ClusterAlarms {
    const { view, isReachable, refusal } = this.node.state;
    const isDown = (node: string) => !view.members.has(node) || silent.includes(node);
    const copiesOf = ({ record }: Vhost) => view.candidatesFor(record.id).filter((node) => !isDown(node));
    return {
      etcd_unreachable: !isReachable,
      etcd_refuses_writes:
        refusal !== undefined || this.node.heartbeats.isTrueOfAny(({ isRefusedByEtcd }) => isRefusedByEtcd),
      nodes_down: [...view.nodes].flatMap(([node, { state }]) =>
        state !== 'removed' && isDown(node) ? node : [],
      ),
      vhosts_short_of_copies: vhosts
        .filter((vhost) => copiesOf(vhost).length < (view.cluster?.replicas ?? 0))
        .map(({ name }) => name),
    };
  }
}
