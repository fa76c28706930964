import { BrokerError, preconditionFailed } from '../base/errors.js';
import { writePlacements } from './state/coordinator.js';
import { Plan } from './state/planner.js';
import { holdersOf, type NodeRecord } from './state/records.js';
import { unavailable } from './state/shared-catalog.js';
import type { SharedState } from './state/shared-state.js';
import type { View } from './state/view.js';

/** What an operator asks of a cluster. Each only changes etcd, and the nodes follow. */
export class Operations {
  constructor(private readonly state: SharedState) {}

  /** The node hands its vhosts over, and leads none until it is resumed or started again. */
  drain(node: string): Promise<void> {
    return this.setState(node, 'draining', (view) => {
      if (view.nodes.get(node)?.state === 'removed') throw preconditionFailed(`${node} has been removed`);
    });
  }

  resume(node: string): Promise<void> {
    return this.setState(node, 'active');
  }

  /** The node's copies are rebuilt elsewhere. It leaves etcd once it has stopped and no vhost needs its copy. */
  remove(node: string): Promise<void> {
    return this.setState(node, 'removed', ({ nodes, minInSync }) => {
      const left = [...nodes].filter(([name, { state }]) => name !== node && state !== 'removed').length;
      if (left < minInSync)
        throw preconditionFailed(
          `that would leave ${left} of the ${minInSync} nodes that a vhost needs in sync`,
        );
    });
  }

  /** Resolves with the ids of the vhosts that will move. */
  async rebalance(): Promise<string[]> {
    const moved = new Set<string>();
    for (;;) {
      const view = await this.state.refresh().catch(unavailable);
      const changes = new Plan(view).balance().changes();
      for (const [id] of changes) moved.add(id);
      if (await writePlacements(this.state, view, changes).catch(unavailable)) return [...moved];
    }
  }

  /** Lets a node lead a vhost whose in-sync copies are all lost. Commits that its copy lacks are gone for good. */
  async promote(vhostId: string, node: string): Promise<void> {
    await this.state.refresh().catch(unavailable);
    await this.state
      .update('vhosts', vhostId, (placement, view) => {
        if (!placement || !view.members.has(node)) throw preconditionFailed(`${node} is not running`);
        if (view.leaderOf(vhostId)) throw preconditionFailed('the vhost has a leader');
        if (!holdersOf(placement).includes(node))
          throw preconditionFailed(`${node} is not one of the vhost's nodes`);
        return { epoch: placement.epoch, replicas: holdersOf(placement), inSync: [], founder: node };
      })
      .catch(unavailable);
  }

  private async setState(
    node: string,
    state: NodeRecord['state'],
    check?: (view: View) => void,
  ): Promise<void> {
    await this.state.refresh().catch(unavailable);
    await this.state
      .update('nodes', node, (known, view) => {
        if (!known) throw new BrokerError('NOT_FOUND', `no node '${node}'`);
        check?.(view);
        return { state };
      })
      .catch(unavailable);
  }
}
