import { Level } from 'level';
import { type Put, verified } from './checksum.js';
import type { KeyRange } from './keys.js';

export type Operation = Put | { type: 'del'; key: Buffer };

export function deletion(key: Buffer): Operation {
  return { type: 'del', key };
}

/** What `level` has on Node but leaves out of its types, which also cover browsers. */
interface NodeLevel extends Level<Buffer, Buffer> {
  approximateSize(start: Buffer, end: Buffer): Promise<number>;
  compactRange(start: Buffer, end: Buffer): Promise<void>;
}

/** No key is this byte, or ends with it added to another key. */
const UNUSED_KEY = Buffer.of(0);

const TUNING = {
  // Bodies are often compressed already, and trying costs more than it saves.
  compression: false,
  // The record cache holds what is hot, within the memory budget.
  cacheSize: 0,
  writeBufferSize: 8 * 1024 * 1024,
  maxFileSize: 8 * 1024 * 1024,
  // Each open table keeps its index in memory, so this bounds what a large backlog costs.
  maxOpenFiles: 128,
};

/** One LevelDB. Everything read from it has passed its checksum. */
export class Database {
  private readonly level: NodeLevel;

  /** Starts opening. Reads and writes that are not synchronous wait for that. */
  constructor(path: string) {
    this.level = new Level(path, { keyEncoding: 'buffer', valueEncoding: 'buffer', ...TUNING }) as NodeLevel;
  }

  static async open(path: string): Promise<Database> {
    const database = new Database(path);
    await database.whenOpen();
    return database;
  }

  whenOpen(): Promise<void> {
    return this.level.open();
  }

  async read(key: Buffer): Promise<Buffer> {
    return verified(key, await this.level.get(key));
  }

  readSync(key: Buffer): Buffer {
    return verified(key, this.level.getSync(key));
  }

  findSync(key: Buffer): Buffer | undefined {
    const value = this.level.getSync(key);
    return value && verified(key, value);
  }

  keys(range: KeyRange): Promise<Buffer[]> {
    return this.level.keys(range).all();
  }

  async entries(range: KeyRange): Promise<[key: Buffer, value: Buffer][]> {
    const entries = await this.level.iterator(range).all();
    return entries.map(([key, value]) => [key, verified(key, value)]);
  }

  /** Atomic. Keep one write in flight: LevelDB applies those that overlap in any order. */
  write(operations: Operation[], sync: boolean): Promise<void> {
    return this.level.batch(operations, { sync });
  }

  bytesOnDisk(first: Buffer, last: Buffer): Promise<number> {
    return this.level.approximateSize(first, last);
  }

  /**
   * LevelDB rewrites a table of its lowest level only to merge one from above into it, and it may
   * flush values and their tombstones straight to that level. So flush first, and then lay a table
   * over the range by deleting two keys that never exist.
   */
  async compact(first: Buffer, last: Buffer): Promise<void> {
    await this.level.compactRange(UNUSED_KEY, UNUSED_KEY);
    await this.level.batch([first, last].map((key) => deletion(Buffer.concat([key, UNUSED_KEY]))));
    await this.level.compactRange(first, last);
  }

  close(): Promise<void> {
    return this.level.close();
  }
}
