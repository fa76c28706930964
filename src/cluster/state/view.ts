import { crc32 } from 'node:zlib';
import type { Entry } from '../etcd/etcd.js';
import type { ClusterRecord, MemberRecord, NodeRecord, Placement, Records } from './records.js';

/** A cluster's state at one revision of etcd. */
export class View {
  readonly nodes: ReadonlyMap<string, NodeRecord>;
  readonly members: ReadonlyMap<string, MemberRecord>;
  readonly vhosts: ReadonlyMap<string, Placement>;
  readonly cluster: ClusterRecord | undefined;
  readonly catalogSequence: number;
  private readonly entries: Map<string, Entry>;

  /** @param unleased nodes that count as members although their entries have ended */
  constructor(
    readonly revision: number,
    entries: readonly Entry[],
    readonly unleased: readonly [string, MemberRecord][] = [],
  ) {
    const all = (kind: keyof Records) =>
      new Map(
        entries
          .filter(({ key }) => key.startsWith(`${kind}/`))
          .map(({ key, value }) => [key.slice(kind.length + 1), JSON.parse(value)]),
      );
    this.entries = new Map(entries.map((entry) => [entry.key, entry]));
    this.nodes = all('nodes');
    this.members = new Map([...all('members'), ...unleased]);
    this.vhosts = all('vhosts');
    this.cluster = all('cluster').get('settings');
    this.catalogSequence = all('catalog').get('version')?.sequence ?? 0;
  }

  get minInSync(): number {
    const { cluster } = this;
    return cluster ? Math.min(cluster.minInSync, cluster.replicas) : Number.POSITIVE_INFINITY;
  }

  /** Whether enough nodes are running to open a new vhost. */
  get hasEnoughMembers(): boolean {
    return this.members.size >= this.minInSync;
  }

  /** The id of the catalog's last change, if some of that may still be staged. */
  get stagedChange(): string | undefined {
    const { record } = this.find('catalog', 'version');
    return record?.isStaged ? record.id : undefined;
  }

  /** The nodes that last ran release 0.2, which wrote no revision watermark and cannot read a staged change. */
  get outdatedNodes(): string[] {
    return [...this.nodes]
      .filter(([name, { state }]) => state !== 'removed' || this.members.has(name))
      .flatMap(([name]) => (this.entries.has(`witnesses/${name}`) ? [] : name));
  }

  /** The revision of the latest change of a placement. */
  get placedAt(): number {
    let latest = 0;
    for (const [key, { changedAt }] of this.entries)
      if (key.startsWith('vhosts/')) latest = Math.max(latest, changedAt);
    return latest;
  }

  find<Kind extends keyof Records>(
    kind: Kind,
    name: string,
  ): { record: Records[Kind] | undefined; changedAt: number } {
    const entry = this.entries.get(`${kind}/${name}`);
    return { record: entry && JSON.parse(entry.value), changedAt: entry?.changedAt ?? 0 };
  }

  /** Nothing if the process that took the lead has lost its lease. */
  leaderOf(vhostId: string): string | undefined {
    const leader = this.vhosts.get(vhostId)?.leader;
    return leader && this.members.get(leader.node)?.life === leader.life ? leader.node : undefined;
  }

  /** Whether the node is running, and is neither draining nor removed. */
  isActive(node: string): boolean {
    return this.members.has(node) && this.nodes.get(node)?.state === 'active';
  }

  /** The running nodes that could lead, best first. Ties differ by vhost, to spread a dead node's vhosts. */
  candidatesFor(vhostId: string, among: 'in-sync' | 'replicas' = 'in-sync'): string[] {
    const { inSync = [], replicas = [], successor, resigned, leader } = this.vhosts.get(vhostId) ?? {};
    const rankOf = (node: string): number => {
      if (node === successor) return 0;
      // A leader that has crashed and is back has no commit log.
      if (node === resigned || node === leader?.node) return 3;
      return this.isActive(node) && replicas.includes(node) ? 1 : 2;
    };
    // CRCs of texts that differ in one place are alike, until a multiplication mixes their bits.
    const tieOf = (node: string) => Math.imul(crc32(node + vhostId), 0x9e3779b1);
    return [...new Set(among === 'replicas' ? replicas : inSync.map(({ node }) => node))]
      .filter((node) => this.members.has(node))
      .sort((a, b) => rankOf(a) - rankOf(b) || tieOf(a) - tieOf(b));
  }
}
