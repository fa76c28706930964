import type { Broker } from '../../broker/broker.js';
import { Plan } from './planner.js';
import { holdersOf } from './records.js';
import { type SharedState, stateKey } from './shared-state.js';
import type { View } from './view.js';

const WRITES_AT_ONCE = 50;

/** Writes the placements in batches, each only if none of its vhosts has changed since the view. True if all were. */
export async function writePlacements(
  state: SharedState,
  view: View,
  changes: [vhostId: string, placement: object | undefined][],
): Promise<boolean> {
  let areAllMade = true;
  while (changes.length > 0) {
    const some = changes.splice(0, WRITES_AT_ONCE);
    const unchanged = Object.fromEntries(
      some.map(([id]) => [stateKey('vhosts', id), view.find('vhosts', id).changedAt]),
    );
    const isMade = await state.transact(
      unchanged,
      some.map(([id, value]) => ({ key: stateKey('vhosts', id), value })),
    );
    areAllMade &&= isMade;
  }
  return areAllMade;
}

/**
 * Places new vhosts, and removes deleted vhosts and nodes from etcd. Only the first node by name does, to avoid
 * races.
 */
export class Coordinator {
  private doneRevision = 0;
  private isBusy = false;

  constructor(
    private readonly broker: Broker,
    private readonly state: SharedState,
    private readonly name: string,
  ) {}

  review(): void {
    const { view, isWritable } = this.state;
    const [first] = view.members.keys();
    if (this.isBusy || !isWritable || first !== this.name || view.revision === this.doneRevision) return;
    this.isBusy = true;
    void this.tidy(view)
      .then(() => (this.doneRevision = view.revision))
      .catch(() => {})
      .finally(() => (this.isBusy = false));
  }

  private async tidy(view: View): Promise<void> {
    const ids = new Set(Array.from(this.broker.vhosts.values(), ({ record }) => record.id));
    const deleted = [...view.vhosts.keys()]
      .filter((id) => !ids.has(id))
      .map((id): [string, undefined] => [id, undefined]);
    await writePlacements(this.state, view, [...new Plan(view).fill(ids).changes(), ...deleted]);
    for (const name of view.nodes.keys()) {
      await this.state.update('nodes', name, (node, { members, vhosts }) => {
        const isGone = node?.state === 'removed' && !members.has(name);
        return isGone && ![...vhosts.values()].some((each) => holdersOf(each).includes(name))
          ? null
          : undefined;
      });
    }
  }
}
