import { mkdir, mkdtemp, open, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { codeOf, messageOf, StartupError } from '../base/errors.js';
import { Catalog } from './catalog.js';
import { DurableStore } from './durable-store.js';
import { Database } from './level/database.js';
import { SpillStore } from './spill-store.js';
import type { StorageContext } from './storage-context.js';

export const FORMAT_VERSION = 1;
const FORMAT_FILE = 'leveret-format';

export interface VhostStores {
  durable: DurableStore;
  spill: SpillStore;
}

/** The folder that a broker keeps its data in. Holding its catalog open locks it. */
export class DataFolder {
  private constructor(
    readonly path: string,
    readonly catalog: Catalog,
    private readonly isTemporary: boolean,
  ) {}

  /** Without a path the folder is temporary: never synced, and removed by `close`. */
  static async open(given: string | undefined): Promise<DataFolder> {
    const isTemporary = given === undefined;
    let path = resolve(given ?? tmpdir());
    try {
      if (isTemporary) path = await mkdtemp(join(path, 'leveret-'));
      else await prepare(path);
      const catalog = new Catalog(await Database.open(join(path, 'catalog')), !isTemporary);
      return new DataFolder(path, catalog, isTemporary);
    } catch (error) {
      throw folderError(path, error);
    }
  }

  async openVhost(id: string, context: StorageContext): Promise<VhostStores> {
    const path = join(this.path, 'vhosts', id);
    const sync = !this.isTemporary;
    const database = await Database.open(join(path, 'durable'));
    const durable = await DurableStore.open(
      database,
      (commit) => context.syncTimes.measure(database.write(commit.operations, sync)),
      context,
    );
    try {
      // LevelDB syncs its own folder, but not the entries that lead to it.
      if (sync) await Promise.all([path, dirname(path), this.path].map(syncFolder));
      return { durable, spill: await SpillStore.open(join(path, 'spill'), context) };
    } catch (error) {
      await durable.close(false);
      throw error;
    }
  }

  /** Its stores must be closed. */
  async removeVhost(id: string): Promise<void> {
    await rm(join(this.path, 'vhosts', id), { recursive: true, force: true });
    await this.catalog.save([{ kind: 'deleted-vhost', name: id, record: undefined }]);
  }

  async close(): Promise<void> {
    await this.catalog.close();
    if (this.isTemporary) await rm(this.path, { recursive: true, force: true });
  }
}

async function prepare(path: string): Promise<void> {
  // Messages and password hashes are nobody else's to read.
  await mkdir(path, { recursive: true, mode: 0o700 });
  const file = join(path, FORMAT_FILE);
  const format = await readFile(file, 'utf8').catch((error) => {
    if (codeOf(error) !== 'ENOENT') throw error;
  });
  if (format === undefined) {
    const draft = `${file}.${process.pid}`;
    await writeFile(draft, `${FORMAT_VERSION}\n`, { flush: true });
    await rename(draft, file);
  } else if (format.trim() !== String(FORMAT_VERSION)) {
    const found = JSON.stringify(format.trim().slice(0, 20));
    throw new Error(`it has format ${found}, and this version of Leveret reads format ${FORMAT_VERSION}`);
  }
}

async function syncFolder(path: string): Promise<void> {
  // Windows cannot sync a folder, and has no need to.
  if (process.platform === 'win32') return;
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

export function folderError(path: string, error: unknown): StartupError {
  const cause = error instanceof Error && error.cause ? error.cause : error;
  if (codeOf(cause) === 'LEVEL_LOCKED') {
    return new StartupError('DATA_DIR_LOCKED', `data folder ${path} is in use by another broker`, { cause });
  }
  return new StartupError('DATA_DIR_UNUSABLE', `cannot use data folder ${path}: ${messageOf(cause)}`, {
    cause,
  });
}
