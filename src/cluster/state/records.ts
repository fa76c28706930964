// What a cluster keeps in etcd under `state/`. See docs/storage-format.md.

export interface ClusterRecord {
  readonly id: string;
  /** False while the first node is still copying its users and vhosts in. */
  readonly isReady: boolean;
  readonly replicas: number;
  /** It may be above `replicas`, which is then the minimum, so that it holds again when those are raised. */
  readonly minInSync: number;
}

/** A node that has joined, whether it runs or not. */
export interface NodeRecord {
  readonly state: 'active' | 'draining' | 'removed';
}

/** A running node, for as long as its lease lasts. */
export interface MemberRecord {
  /** New at each start. */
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
  /** The last leader, if it gave up. It is the last choice. */
  readonly resigned?: string;
  /** While none is in sync, this node may lead with whatever it has. */
  readonly founder?: string;
  /** It has never been open, so any node can found it. */
  readonly isNew?: boolean;
}

export interface Records {
  /** Under the name `settings`. */
  cluster: ClusterRecord;
  /** Under the name `version`, and changed with every change of the catalog. */
  catalog: { readonly sequence: number; readonly id?: string; readonly isStaged?: boolean };
  /** Under the name `catalog` and a lease, while the change of that id is being staged. */
  locks: { readonly id: string };
  /** By node. Only the revision of its last change matters. */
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
