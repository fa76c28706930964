import { isDeepStrictEqual } from 'node:util';
import { BrokerError, messageOf, preconditionFailed, StartupError } from '../../base/errors.js';
import { WorkLimiter } from '../../base/work-limiter.js';
import type { User } from '../../broker/access/users.js';
import { type Broker, type Drafted, differences } from '../../broker/broker.js';
import { CatalogDraft } from '../../broker/catalog-draft.js';
import type { VhostRecord } from '../../broker/vhost-record.js';
import type { CatalogChange, CatalogKind } from '../../storage/catalog.js';
import { type ClusterMark, writeClusterMark } from '../../storage/cluster-mark.js';
import { isBadRequest, isWriteRefusal, reasonOf } from '../etcd/errors.js';
import { MOST_WRITES } from '../etcd/etcd.js';
import { type SharedState, stateKey } from './shared-state.js';
import type { View } from './view.js';

const FOLDER = 'catalog/';

export function catalogKey(kind: CatalogKind, name: string): string {
  return `${FOLDER}${kind}:${name}`;
}

/** The users and vhosts of a cluster. They live in etcd, and the data folder has a copy in case etcd is lost. */
export class EtcdCatalog {
  private records = new Map<string, User | VhostRecord>();
  /** Of the catalog that the broker has. */
  private revision = 0;
  private readonly copying = new WorkLimiter(1);

  constructor(
    private readonly broker: Broker,
    private readonly state: SharedState,
    private mark: ClusterMark,
  ) {}

  async change<T>(draft: () => Drafted<T>): Promise<Drafted<T>> {
    const key = stateKey('catalog', 'version');
    for (;;) {
      await this.state.refresh().catch(unavailable);
      const { view } = this.state;
      const drafted = draft();
      const writes = drafted.changes.map(({ kind, name, record }) => ({
        key: catalogKey(kind, name),
        value: record,
      }));
      if (writes.length === 0) return drafted;
      if (writes.length >= MOST_WRITES)
        throw preconditionFailed(
          `a cluster can change ${MOST_WRITES - 1} users and vhosts at once, not ${writes.length}`,
        );
      const unchanged = { [key]: view.find('catalog', 'version').changedAt };
      writes.push({ key, value: { sequence: view.catalogSequence + 1 } });
      if (await this.state.transact(unchanged, writes).catch(unavailable)) return drafted;
    }
  }

  /** Gives the broker the catalog of this view. It refuses one that would take data away wrongly. */
  async catchUp(view: View): Promise<void> {
    if (view.cluster?.id !== this.mark.cluster)
      throw new StartupError('CLUSTER_REFUSED', 'etcd no longer has this cluster');
    const { catalogSequence, placedAt = 0 } = this.mark;
    // An old in-sync set would let a stale copy lead, and overwrite the others.
    if (view.catalogSequence < catalogSequence || view.revision < placedAt)
      throw new StartupError(
        'CLUSTER_REFUSED',
        'etcd has lost changes that this node has seen, as after a restore from a backup',
      );

    if (this.revision === 0 || view.catalogSequence > catalogSequence) {
      this.records = await this.readAt(view.revision);
      this.revision = view.revision;
      this.broker.adopt(new CatalogDraft(this.all('user'), this.all('vhost')));
    } else if (view.placedAt <= placedAt) return;
    this.mark = {
      ...this.mark,
      catalogSequence: view.catalogSequence,
      placedAt: Math.max(view.placedAt, placedAt),
    };
    if (this.copying.waiting === 0) void this.copying.run(() => this.copyToFolder());
  }

  close(): Promise<void> {
    return this.copying.run(async () => {});
  }

  private all<T>(kind: CatalogKind): Map<string, T> {
    const found = [...this.records].filter(([key]) => key.startsWith(`${kind}:`));
    return new Map(found.map(([, record]) => [record.name, record as T]));
  }

  /** What has not changed stays the same object, which is how connections and sessions tell. */
  private async readAt(revision: number): Promise<Map<string, User | VhostRecord>> {
    const { etcd } = this.state;
    const records = new Map(this.records);
    for (const { key, value } of (await etcd.read(FOLDER, { revision, changedFrom: this.revision + 1 }))
      .entries) {
      const [record, known] = [JSON.parse(value), records.get(key)];
      if (known && 'password' in known && isDeepStrictEqual(known.password, record.password))
        record.password = known.password;
      records.set(key, record);
    }
    if ((await etcd.read(FOLDER, { revision, countOnly: true })).count === records.size) return records;
    const kept = new Set(
      (await etcd.read(FOLDER, { revision, keysOnly: true })).entries.map(({ key }) => key),
    );
    return new Map([...records].filter(([key]) => kept.has(key)));
  }

  private async copyToFolder(): Promise<void> {
    const { folder, context } = this.broker;
    const changes = (['user', 'vhost'] as const).flatMap((kind): CatalogChange[] => {
      const stored = new Map(
        folder.catalog.list<{ name: string }>(kind).map((record) => [record.name, record]),
      );
      return differences(kind, stored, this.all(kind));
    });
    try {
      await writeClusterMark(folder.path, this.mark);
      await folder.catalog.save(changes);
    } catch (err) {
      context.logger.error({ err }, "the data folder's copy of users and vhosts was not updated");
    }
  }
}

export function unavailable(error: unknown): never {
  if (error instanceof BrokerError) throw error;
  if (isWriteRefusal(error))
    throw new BrokerError('INTERNAL_ERROR', `etcd refuses writes: ${reasonOf(error)}`);
  if (isBadRequest(error)) throw preconditionFailed(`etcd has refused the change: ${messageOf(error)}`);
  throw new BrokerError(
    'INTERNAL_ERROR',
    `etcd cannot be used, and the change may or may not be made: ${messageOf(error)}`,
  );
}
