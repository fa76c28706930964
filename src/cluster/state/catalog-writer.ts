import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import { preconditionFailed } from '../../base/errors.js';
import { batchesOf } from '../etcd/batches.js';
import { isBadRequest, reasonOf } from '../etcd/errors.js';
import type { Lease, Write } from '../etcd/etcd.js';
import { pause } from '../timing.js';
import { STAGED, type StagedBatch, stagedFolder } from './catalog-layout.js';
import { type SharedState, stateKey } from './shared-state.js';
import type { View } from './view.js';

const VERSION = stateKey('catalog', 'version');
const LOCK = stateKey('locks', 'catalog');
/** Long enough for a node that is busy with a large import. If it dies, other changes wait this long. */
const LOCK_SECONDS = 10;
const RENEW_LOCK_MS = 1000;
const LOOK_AGAIN_MS = 1000;
const REMOVE_STAGED: Write = { key: STAGED, value: undefined, isFolder: true };
const UNSTAGE_MS = 60_000;

/**
 * One change of the catalog, which takes effect in the transaction that raises the catalog's version.
 * Writes that do not fit in it are staged in batches before, and moved to their keys after. Readers lay
 * the batches that are left over those keys, so a writer can die at any point.
 */
export class CatalogWriter {
  private readonly id = randomUUID();
  /** Taken for staging, which is slow and would otherwise lose every race against other nodes' small changes. */
  private lock: { lease: Lease; released: AbortController } | undefined;

  constructor(
    private readonly state: SharedState,
    private readonly logger: Logger,
  ) {}

  /** Resolves when no other change is under way, with the view to draft from. */
  async begin(): Promise<View> {
    const { state } = this;
    const isFree = () => (state.view.find('locks', 'catalog').record?.id ?? this.id) === this.id;
    for (await state.refresh(); !isFree(); await state.refresh())
      await state.changed.until(isFree, LOOK_AGAIN_MS);
    const { view } = state;
    await this.unstage(view);
    return view;
  }

  /** False if another change came first. Then begin again. */
  async commit(view: View, writes: readonly Write[]): Promise<boolean> {
    const batches = batchesOf(writes);
    if (batches.length === 1) return this.raiseVersion(view, [REMOVE_STAGED, ...writes]);
    const locked = await this.takeLock();
    if (locked?.catalogSequence !== view.catalogSequence) return false;
    if (!(await this.stage(locked, batches)) || !(await this.raiseVersion(locked, [], true))) return false;
    await this.unstage(this.state.view).catch((error) =>
      this.logger.warn({ reason: reasonOf(error) }, 'a change stays staged in etcd until the next one'),
    );
    return true;
  }

  /** For a cluster with nodes that cannot read a staged change. */
  commitUnstaged(view: View, writes: readonly Write[]): Promise<boolean> {
    return this.raiseVersion(view, writes).catch((error) => {
      if (!isBadRequest(error)) throw error;
      throw preconditionFailed(
        `this change is too large for nodes of release 0.2 (${reasonOf(error)}); first upgrade or remove ${view.outdatedNodes.join(', ')}`,
      );
    });
  }

  /** What is still staged and was never committed is removed by the next change. */
  async end(): Promise<void> {
    const { lock } = this;
    this.lock = undefined;
    lock?.released.abort();
    if (lock) await this.state.etcd.revokeLease(lock.lease).catch(() => {});
  }

  /** Gives a view in which this change holds the lock. */
  private async takeLock(): Promise<View | undefined> {
    const { state, id } = this;
    const isHeld = () => state.view.find('locks', 'catalog').record?.id === id;
    if (!isHeld()) {
      await this.end();
      this.lock = { lease: await state.etcd.grantLease(LOCK_SECONDS), released: new AbortController() };
      void this.keepLock(this.lock.lease, this.lock.released.signal);
      await state.update('locks', 'catalog', (known) => (known ? undefined : { id }), this.lock.lease.id);
    }
    return isHeld() ? state.view : undefined;
  }

  private async keepLock(lease: Lease, released: AbortSignal): Promise<void> {
    for (await pause(RENEW_LOCK_MS, released); !released.aborted; await pause(RENEW_LOCK_MS, released))
      await this.state.etcd.renewLease(lease).catch(() => {});
  }

  private async stage(view: View, batches: readonly Write[][]): Promise<boolean> {
    const steps = batches.map((writes, index) => ({
      key: stagedFolder(this.id) + index,
      value: { writes } satisfies StagedBatch,
    }));
    for (const write of [REMOVE_STAGED, ...steps])
      if (!(await this.state.etcd.transact(unchangedSince(view), [write]))) return false;
    return true;
  }

  private async raiseVersion(view: View, writes: readonly Write[], isStaged?: true): Promise<boolean> {
    const { state, id } = this;
    const version = { key: VERSION, value: { sequence: view.catalogSequence + 1, id, isStaged } };
    try {
      return await state.transact(unchangedSince(view), [...writes, version]);
    } catch (error) {
      // The write may have succeeded: its answer can be lost, and etcd also reports an error for the write that
      // fills it.
      const now = await state.refresh().catch(() => view);
      if (now.find('catalog', 'version').record?.id === id) return true;
      throw error;
    }
  }

  /** Each batch moves in one transaction with its removal, so any number of nodes may try. */
  private async unstage({ stagedChange }: View): Promise<void> {
    if (!stagedChange) return;
    const { etcd } = this.state;
    const folder = stagedFolder(stagedChange);
    for (const entry of (await etcd.read(folder, {}, UNSTAGE_MS)).entries) {
      const key = folder + entry.key;
      const { writes }: StagedBatch = JSON.parse(entry.value);
      await etcd.transact({ [key]: entry.changedAt }, [...writes, { key, value: undefined }]);
    }
  }
}

function unchangedSince(view: View): Record<string, number> {
  return {
    [VERSION]: view.find('catalog', 'version').changedAt,
    [LOCK]: view.find('locks', 'catalog').changedAt,
  };
}
