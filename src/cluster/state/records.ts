// What a cluster keeps in etcd under `state/`. See docs/storage-format.md.

export interface ClusterRecord {
  readonly id: string;
  /** False while the first node is still copying its users and vhosts in. */
  readonly isReady: boolean;
  readonly replicas: number;
  /** If it is above `replicas`, that is the minimum in effect. This value applies again when replicas are added. */
  readonly minInSync: number;
}

/** A node that has joined, whether it runs or not. */
export interface NodeRecord {
  readonly state: 'active' | 'draining' | 'removed';
}

/** A running node, for as long as its lease lasts. */
export interface MemberRecord {
  /** The incarnation id of the node's process, new at each start. */
  readonly life: string;
  readonly host: string;
  readonly port: number;
  readonly version: string;
}

/** A copy gets a new id whenever it is made anew, so a wiped disk can never pass for one that is in sync. */
export interface CopyRef {
  readonly node: string;
  readonly copy: string;
}

export interface Placement {
  /** Rises with each new leader. */
  readonly epoch: number;
  readonly leader?: { readonly node: string; readonly life: string };
  /** The nodes that should have a copy. */
  readonly replicas: readonly string[];
  /** Each of these has every commit that was ever confirmed. Only one of them may lead. */
  readonly inSync: readonly CopyRef[];
  /** Who should lead next. The leader hands over once that node is in sync. */
  readonly successor?: string;
  /** The last leader, if it stepped down. It is the last choice for the next one. */
  readonly resigned?: string;
  /** The first leader: while no copy is in sync, this node may lead with whatever data it has. */
  readonly founder?: string;
  /** The vhost has never been open, so any of its replicas may start it empty. */
  readonly isNew?: boolean;
}

export interface Records {
  /** Under the name `settings`. */
  cluster: ClusterRecord;
  /** Under the name `version`, and changed with every change of the catalog. */
  catalog: { readonly sequence: number; readonly id?: string; readonly isStaged?: boolean };
  /** Under the name `catalog` and a lease, while the change of that id is being staged. */
  locks: { readonly id: string };
  /** Revision watermarks by node, under their stored name. Only the revision of the last write matters. */
  witnesses: object;
  nodes: NodeRecord;
  members: MemberRecord;
  /** By the vhost's id. */
  vhosts: Placement;
}

/** The nodes that have to keep their copy. A founder's may be the only one left, even if its node is being removed. */
export function holdersOf({ replicas, inSync, founder }: Placement): string[] {
  return [...new Set([...replicas, ...inSync.map(({ node }) => node), ...(founder ? [founder] : [])])];
}
