import { randomUUID } from 'node:crypto';
import { access, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { VhostDatabase } from '../../storage/commits/vhost-database.js';
import type { DataFolder } from '../../storage/folder/data-folder.js';
import {
  durablePath,
  hasDatabase,
  readIfThere,
  replaceFile,
  syncFolder,
  VHOSTS,
} from '../../storage/folder/folder-layout.js';
import { closing } from '../../storage/level/closing.js';
import { WATERMARK_SUFFIX } from '../../storage/level/commit-watermark.js';
import type { StorageContext } from '../../storage/storage-context.js';
import { CommitLog } from './commit-log.js';

/** Within the database's folder, so that whatever removes or repairs the database takes the id away. */
const ID_FILE = 'leveret-copy';
const GONE = { recursive: true, force: true };

export interface VhostCopy {
  readonly id: string;
  readonly vhostDb: VhostDatabase;
  readonly log: CommitLog;
}

/** This node's copy of a vhost on disk. Its database stays open while the node leads and follows in turn. */
export class CopyFolder {
  copy: VhostCopy | undefined;
  private readonly path: string;

  constructor(
    private readonly folder: DataFolder,
    private readonly vhostId: string,
    private readonly context: StorageContext,
  ) {
    this.path = join(folder.path, VHOSTS, vhostId);
  }

  /** Whether replication made the vhost's folder. Any other may hold data that a repair can recover, so it stays. */
  static async isClusterMade(folder: DataFolder, vhostId: string): Promise<boolean> {
    const signs = [join('durable', ID_FILE), 'incoming'];
    const found = await Promise.allSettled(
      signs.map((sign) => access(join(folder.path, VHOSTS, vhostId, sign))),
    );
    return found.some(({ status }) => status === 'fulfilled');
  }

  /** Gives nothing for a database with no id. That is not trusted, and stays until a new copy replaces it. */
  async open(): Promise<VhostCopy | undefined> {
    if (this.copy) return this.copy;
    const id = await this.readId('durable');
    return id ? this.openAs(id) : undefined;
  }

  /** For a founder: gives an id to whatever database is here, or to a new empty one. */
  async openOrCreate(): Promise<VhostCopy> {
    const known = await this.open();
    if (known) return known;
    const copy = await this.openAs(randomUUID());
    await this.writeId('durable', copy.id);
    return copy;
  }

  /** Resolves when the disk answers a read. It does not while all of libuv's threads hang on the disk. */
  async probe(): Promise<void> {
    await this.readId('durable');
  }

  /** Opens an empty database to receive a new copy. The old copy stays until `install`. */
  async beginNew(): Promise<VhostDatabase> {
    await this.discardNew();
    return this.folder.openDatabase(join(VHOSTS, this.vhostId, 'incoming'), this.context);
  }

  /** Replaces the old copy with the new one, which must be complete and closed. */
  async install(): Promise<VhostCopy> {
    const id = randomUUID();
    await this.writeId('incoming', id);
    await this.invalidate();
    await this.recover();
    return this.openAs(id);
  }

  /** Completes an `install` that has already invalidated the old copy, and discards any other new copy. */
  async recover(): Promise<void> {
    const { path } = this;
    if ((await this.readId('incoming')) && !(await this.readId('durable'))) {
      for (const name of ['durable', `durable${WATERMARK_SUFFIX}`, 'log']) await rm(join(path, name), GONE);
      await rename(join(path, 'incoming'), join(path, 'durable'));
    }
    await this.discardNew();
  }

  async discardNew(): Promise<void> {
    // The id goes first, so that a crash cannot leave a half-deleted database that passes for complete.
    await rm(this.idFile('incoming'), GONE);
    for (const name of ['incoming', `incoming${WATERMARK_SUFFIX}`]) await rm(join(this.path, name), GONE);
  }

  /** Removes the id of a copy that is damaged or about to be replaced, so that it can never lead again. */
  async invalidate(): Promise<void> {
    await this.close();
    await rm(this.idFile('durable'), GONE);
    if (await hasDatabase(this.folder.path, this.vhostId)) await syncFolder(join(this.path, 'durable'));
  }

  async remove(): Promise<void> {
    await this.invalidate();
    await rm(this.path, GONE);
  }

  async close(): Promise<void> {
    const { copy } = this;
    this.copy = undefined;
    await copy?.log.close();
    await copy?.vhostDb.close();
  }

  private async openAs(id: string): Promise<VhostCopy> {
    const vhostDb = await this.folder.openDatabase(durablePath(this.vhostId), this.context);
    const log = await CommitLog.open(join(this.path, 'log'), vhostDb.position).catch(closing(vhostDb));
    this.copy = { id, vhostDb, log };
    return this.copy;
  }

  private idFile(database: string): string {
    return join(this.path, database, ID_FILE);
  }

  private readId(database: string): Promise<string | undefined> {
    return readIfThere(this.idFile(database));
  }

  private async writeId(database: string, id: string): Promise<void> {
    await replaceFile(this.idFile(database), id);
    await syncFolder(dirname(this.idFile(database)));
  }
}
