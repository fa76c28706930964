import { isDeepStrictEqual } from 'node:util';
import type { User } from '../../broker/access/users.js';
import { isTimeout } from '../etcd/errors.js';
import type { Etcd, ReadOptions } from '../etcd/etcd.js';
import { CATALOG, type CatalogValues, recordsIn, type StagedBatch, stagedFolder } from './catalog-layout.js';
import type { View } from './view.js';

/** A catalog can be of any size, so each read that runs out of time gives the next twice as long. */
const READ_MS = { first: 4000, longest: 128_000 };

/** Follows the catalog in etcd: the keys under `catalog/`, with the batches of the last change that are still staged. */
export class CatalogReader {
  values: CatalogValues = new Map();
  /** By `recordKey`. An unchanged record stays the same object, since connections compare users by identity. */
  records: CatalogValues = new Map();
  /** etcd's revision at the last read, or 0. */
  revision = 0;

  private unstaged: CatalogValues = new Map();
  private timeoutMs = READ_MS.first;

  constructor(private readonly etcd: Etcd) {}

  async readAt({ revision, stagedChange }: View): Promise<void> {
    const staged = stagedChange ? (await this.read(stagedFolder(stagedChange), { revision })).entries : [];
    const unstaged = await this.readUnstaged(revision);
    const values = new Map(unstaged);
    for (const entry of staged) {
      for (const write of (JSON.parse(entry.value) as StagedBatch).writes) {
        const key = write.key.slice(CATALOG.length);
        if (write.value) values.set(key, write.value);
        else values.delete(key);
      }
    }
    this.records = new Map(Array.from(recordsIn(values), ([key, record]) => [key, this.reuse(key, record)]));
    this.values = values;
    this.unstaged = unstaged;
    this.revision = revision;
    this.timeoutMs = READ_MS.first;
  }

  private async readUnstaged(revision: number): Promise<CatalogValues> {
    const values = new Map(this.unstaged);
    const { entries, count } = await this.read(CATALOG, { revision, changedFrom: this.revision + 1 });
    for (const { key, value } of entries) values.set(key, this.reuse(key, JSON.parse(value)));
    // The count is of all keys, changed or not, so it tells whether any was deleted.
    if (count === values.size) return values;
    const kept = new Set(
      (await this.read(CATALOG, { revision, keysOnly: true })).entries.map(({ key }) => key),
    );
    return new Map([...values].filter(([key]) => kept.has(key)));
  }

  private reuse(key: string, record: Partial<User>): object {
    const known: Partial<User> | undefined = this.records.get(key);
    if (!known || isDeepStrictEqual(known, record)) return known ?? record;
    const hasSamePassword = known.password && isDeepStrictEqual(known.password, record.password);
    return hasSamePassword ? { ...record, password: known.password } : record;
  }

  private read(folder: string, options: ReadOptions): ReturnType<Etcd['read']> {
    return this.etcd.read(folder, options, this.timeoutMs).catch((error) => {
      if (isTimeout(error)) this.timeoutMs = Math.min(this.timeoutMs * 2, READ_MS.longest);
      throw error;
    });
  }
}
