// Decides where vhosts should be. It only plans: leaders move the data, and hand over when that is safe.
import { isDeepStrictEqual } from 'node:util';
import type { Placement } from './records.js';
import type { View } from './view.js';

class Tally {
  private readonly counts = new Map<string, number>();

  of(node: string): number {
    return this.counts.get(node) ?? 0;
  }

  add(node: string | undefined, change = 1): void {
    if (node !== undefined) this.counts.set(node, this.of(node) + change);
  }

  move(from: string | undefined, to: string): void {
    this.add(from, -1);
    this.add(to);
  }

  least(nodes: readonly string[]): string | undefined {
    return nodes.toSorted((a, b) => this.of(a) - this.of(b))[0];
  }
}

function nextLeaderOf({ successor, leader, founder }: Placement): string | undefined {
  return successor ?? leader?.node ?? founder;
}

export class Plan {
  private readonly placements: Map<string, Placement>;
  private readonly active: string[];
  private readonly copies = new Tally();
  private readonly leads = new Tally();

  constructor(private readonly view: View) {
    this.placements = new Map(view.vhosts);
    this.active = [...view.nodes.keys()].filter((node) => view.isActive(node));
    for (const placement of this.placements.values()) {
      for (const node of placement.replicas) this.copies.add(node);
      this.leads.add(nextLeaderOf(placement));
    }
  }

  /** The placements that differ from the view's. */
  changes(): [vhostId: string, placement: Placement][] {
    return [...this.placements].filter(
      ([id, planned]) => !isDeepStrictEqual(planned, this.view.vhosts.get(id)),
    );
  }

  /** Gives each vhost its number of copies, and a new one its first leader. A node that is only down keeps its copies. */
  fill(vhostIds: Iterable<string>): this {
    for (const id of vhostIds) {
      const known = this.placements.get(id) ?? { epoch: 0, replicas: [], inSync: [], isNew: true };
      const replicas = this.replicasFor(id, known);
      // Only once. If the founder fails, the vhost's other nodes campaign by themselves.
      const founder = this.placements.has(id) ? undefined : this.leads.least(replicas);
      this.leads.add(founder);
      this.placements.set(id, { ...known, replicas, ...(founder && { founder }) });
    }
    return this;
  }

  /** Evens out the copies and then the leaders among the active nodes, with as few moves as it can find. */
  balance(): this {
    while (this.sweep((placement) => this.withCopyMoved(placement)));
    while (this.sweep((placement) => this.withLeadMoved(placement)));
    return this;
  }

  private sweep(improve: (placement: Placement) => Placement | undefined): boolean {
    let hasMoved = false;
    for (const [id, placement] of this.placements) {
      const better = this.view.leaderOf(id) ? improve(placement) : undefined;
      if (better) this.placements.set(id, better);
      hasMoved ||= better !== undefined;
    }
    return hasMoved;
  }

  private replicasFor(id: string, placement: Placement): string[] {
    const wanted = this.view.cluster?.replicas ?? 1;
    // With no leader no copy is dropped: any may turn out to be the last one, even if it is not in sync.
    const mayLose = placement.isNew || this.view.leaderOf(id);
    const replicas = mayLose ? this.keptOf(placement, wanted) : [...placement.replicas];
    for (const node of placement.replicas) if (!replicas.includes(node)) this.copies.add(node, -1);
    // Among nodes with equally many copies, prefer those that lead least, since one will be the first leader.
    const spare = this.active.toSorted((a, b) => this.leads.of(a) - this.leads.of(b));
    while (replicas.length < wanted) {
      const node = this.copies.least(spare.filter((each) => !replicas.includes(each)));
      if (node === undefined) break;
      replicas.push(node);
      this.copies.add(node);
    }
    return replicas;
  }

  private keptOf(placement: Placement, wanted: number): string[] {
    const worth = (node: string) =>
      node === nextLeaderOf(placement) ? 2 : Number(placement.inSync.some((each) => each.node === node));
    const kept = placement.replicas.filter((node) => this.view.nodes.get(node)?.state !== 'removed');
    return kept.length > wanted ? kept.sort((a, b) => worth(b) - worth(a)).slice(0, wanted) : kept;
  }

  private withCopyMoved(placement: Placement): Placement | undefined {
    const { replicas } = placement;
    const to = this.copies.least(this.active.filter((node) => !replicas.includes(node)));
    const [from] = replicas
      .filter((node) => this.active.includes(node))
      .sort((a, b) => this.copies.of(b) - this.copies.of(a));
    if (to === undefined || from === undefined || this.copies.of(from) - this.copies.of(to) < 2)
      return undefined;
    this.copies.move(from, to);
    const moved = { ...placement, replicas: replicas.map((node) => (node === from ? to : node)) };
    if (from !== nextLeaderOf(placement)) return moved;
    this.leads.move(from, to);
    return { ...moved, successor: to };
  }

  private withLeadMoved(placement: Placement): Placement | undefined {
    const from = nextLeaderOf(placement);
    const to = this.leads.least(placement.replicas.filter((node) => this.active.includes(node)));
    if (to === undefined || from === undefined || this.leads.of(from) - this.leads.of(to) < 2)
      return undefined;
    this.leads.move(from, to);
    return { ...placement, successor: to === placement.leader?.node ? undefined : to };
  }
}
