import { jsonPut, parseJson } from './level/checksum.js';
import { type Database, deletion } from './level/database.js';

/** A deleted vhost is listed until its folder is gone. */
export type CatalogKind = 'user' | 'vhost' | 'deleted-vhost';

export interface CatalogChange {
  kind: CatalogKind;
  name: string;
  /** Undefined removes it. */
  record: object | undefined;
}

/** What belongs to the whole broker: its users and its list of vhosts. */
export class Catalog {
  constructor(
    private readonly database: Database,
    private readonly sync: boolean,
  ) {}

  async list<T>(kind: CatalogKind): Promise<T[]> {
    // The character after the colon ends the range.
    const entries = await this.database.entries({
      gte: Buffer.from(`${kind}:`),
      lt: Buffer.from(`${kind};`),
    });
    return entries.map(([, value]) => parseJson<T>(value));
  }

  /** Writes all the changes or none. One call at a time. */
  save(changes: readonly CatalogChange[]): Promise<void> {
    const operations = changes.map(({ kind, name, record }) => {
      const key = Buffer.from(`${kind}:${name}`);
      return record ? jsonPut(key, record) : deletion(key);
    });
    return this.database.write(operations, this.sync);
  }

  close(): Promise<void> {
    return this.database.close();
  }
}
