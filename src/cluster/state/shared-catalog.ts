import { isDeepStrictEqual } from 'node:util';
import { BrokerError, messageOf, preconditionFailed } from '../../base/errors.js';
import { WorkLimiter } from '../../base/work-limiter.js';
import { type Broker, type Drafted, differences } from '../../broker/broker.js';
import { CatalogDraft } from '../../broker/catalog-draft.js';
import { type CatalogChange, recordKey, recordsOfKind } from '../../storage/folder/catalog.js';
import { type ClusterMark, writeClusterMark } from '../../storage/folder/cluster-mark.js';
import { isBadRequest, isWriteRefusal, reasonOf } from '../etcd/errors.js';
import { CATALOG, writesOf } from './catalog-layout.js';
import { CatalogReader } from './catalog-reader.js';
import { CatalogWriter } from './catalog-writer.js';
import { advanceMark } from './revision-watermark.js';
import type { SharedState } from './shared-state.js';
import type { View } from './view.js';

/** The users and vhosts of a cluster. They live in etcd, and the data folder has a copy in case etcd is lost. */
export class EtcdCatalog {
  private readonly reader: CatalogReader;
  private readonly copying = new WorkLimiter(1);
  /** The records that the data folder has. */
  private copied: CatalogReader['records'] | undefined;

  constructor(
    private readonly broker: Broker,
    private readonly state: SharedState,
    private mark: ClusterMark,
  ) {
    this.reader = new CatalogReader(state.etcd);
  }

  async change<T>(draft: () => Drafted<T>): Promise<Drafted<T>> {
    const writer = new CatalogWriter(this.state, this.broker.context.logger);
    try {
      for (;;) {
        const view = await writer.begin().catch(unavailable);
        const drafted = draft();
        if (await this.write(writer, view, drafted.changes).catch(unavailable)) return drafted;
      }
    } finally {
      await writer.end();
    }
  }

  /** Gives the broker the users and vhosts of this view. Throws if etcd has lost changes, which would delete data. */
  async catchUp(view: View): Promise<void> {
    const mark = advanceMark(this.mark, view);
    if (this.reader.revision === 0 || mark.catalogSequence > this.mark.catalogSequence) {
      await this.reader.readAt(view);
      const { records } = this.reader;
      this.broker.adopt(new CatalogDraft(recordsOfKind(records, 'user'), recordsOfKind(records, 'vhost')));
    } else if (isDeepStrictEqual(mark, this.mark)) return;
    this.mark = mark;
    if (this.copying.waiting === 0) void this.copying.run(() => this.copyToFolder());
  }

  close(): Promise<void> {
    return this.copying.run(async () => {});
  }

  private async write(writer: CatalogWriter, view: View, drafted: CatalogChange[]): Promise<boolean> {
    const { records, values } = this.reader;
    // A file that is imported at each start would otherwise add all its records to etcd's history each time.
    const changes = drafted.filter(
      (change) => JSON.stringify(change.record) !== JSON.stringify(records.get(recordKey(change))),
    );
    if (changes.length === 0) return true;
    const whole = changes.map((change) => ({ key: CATALOG + recordKey(change), value: change.record }));
    await this.state.compactor.admit(whole);
    if (view.outdatedNodes.length > 0) return writer.commitUnstaged(view, whole);
    return writer.commit(
      view,
      changes.flatMap((change) => writesOf(change, values)),
    );
  }

  private async copyToFolder(): Promise<void> {
    const { folder, context } = this.broker;
    const { records } = this.reader;
    const kinds = records === this.copied ? [] : (['user', 'vhost'] as const);
    const changes = kinds.flatMap((kind): CatalogChange[] => {
      const stored = new Map(
        folder.catalog.list<{ name: string }>(kind).map((record) => [record.name, record]),
      );
      return differences(kind, stored, recordsOfKind(records, kind));
    });
    try {
      await writeClusterMark(folder.path, this.mark);
      await folder.catalog.save(changes);
      this.copied = records;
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
