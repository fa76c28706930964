import { jsonPut, parseJson } from './level/checksum.js';
import type { Database } from './level/database.js';

export type CatalogKind = 'user' | 'vhost';

export interface CatalogEntry {
  kind: CatalogKind;
  record: { name: string };
}

/** What belongs to the whole broker: its users and its list of vhosts. */
export class Catalog {
  private lastWrite: Promise<unknown> = Promise.resolve();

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

  /** Writes all the entries or none. */
  save(entries: readonly CatalogEntry[]): Promise<void> {
    const puts = entries.map(({ kind, record }) => jsonPut(Buffer.from(`${kind}:${record.name}`), record));
    const write = this.lastWrite.then(() => this.database.write(puts, this.sync));
    this.lastWrite = write.catch(() => {});
    return write;
  }

  async close(): Promise<void> {
    await this.lastWrite;
    await this.database.close();
  }
}
