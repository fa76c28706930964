// Detects an etcd that was restored from a backup. Its old in-sync sets would let a stale copy lead, and overwrite
// the others.
import { StartupError } from '../../base/errors.js';
import type { ClusterMark } from '../../storage/folder/cluster-mark.js';
import { pause, RETRY_MS } from '../timing.js';
import type { SharedState } from './shared-state.js';
import type { View } from './view.js';

/** Gives the mark as of this view. Throws if the view lacks a change that the mark has seen. */
export function advanceMark(mark: ClusterMark, view: View): ClusterMark {
  if (view.cluster?.id !== mark.cluster)
    throw new StartupError('CLUSTER_REFUSED', 'etcd no longer has this cluster');
  const { catalogSequence, placedAt = 0, witnessedAt = 0 } = mark;
  const { changedAt } = view.find('witnesses', mark.node);
  if (view.catalogSequence < catalogSequence || view.revision < placedAt || changedAt < witnessedAt)
    throw new StartupError(
      'CLUSTER_REFUSED',
      'etcd has lost changes that this node has seen, as after a restore from a backup',
    );
  return {
    ...mark,
    catalogSequence: view.catalogSequence,
    placedAt: Math.max(view.placedAt, placedAt),
    witnessedAt: changedAt,
  };
}

export async function writeWatermark(state: SharedState, node: string): Promise<void> {
  await state.update('witnesses', node, () => ({}));
}

/**
 * Rewrites the node's own key after each change of a placement or the catalog. A restored etcd soon passes its
 * old revision, through other nodes and programs, but only this node can make that key new again.
 */
export async function keepWatermark(state: SharedState, node: string, stopped: AbortSignal): Promise<void> {
  const isDue = (): boolean => {
    const { view } = state;
    const changedAt = Math.max(view.placedAt, view.find('catalog', 'version').changedAt);
    return changedAt > view.find('witnesses', node).changedAt;
  };
  stopped.addEventListener('abort', () => state.changed.notify());
  while (!stopped.aborted) {
    if (isDue()) {
      if (state.isWritable) await writeWatermark(state, node).catch(() => {});
      await pause(RETRY_MS, stopped);
    } else await state.changed.next();
  }
}
