import { randomUUID } from 'node:crypto';
import type { CatalogEntry } from '../storage/catalog.js';
import { DataFolder, folderError } from '../storage/data-folder.js';
import { createGuest, type User, Users } from './users.js';
import { type BrokerContext, Vhost, type VhostRecord } from './vhost.js';

const DEFAULT_VHOST = '/';

/** The users and vhosts of one data folder. */
export class Broker {
  readonly vhosts = new Map<string, Vhost>();
  users = new Users([]);

  private constructor(
    readonly context: BrokerContext,
    readonly folder: DataFolder,
  ) {}

  /** @param wantedVhosts made if they are not there yet */
  static async open(
    dataDir: string | undefined,
    wantedVhosts: readonly string[],
    context: BrokerContext,
  ): Promise<Broker> {
    const broker = new Broker(context, await DataFolder.open(dataDir));
    try {
      await broker.load(wantedVhosts);
      return broker;
    } catch (error) {
      await broker.close();
      throw folderError(broker.folder.path, error);
    }
  }

  stopQueues(): void {
    for (const vhost of this.vhosts.values()) vhost.stopQueues();
  }

  /** Closes everything even if a part fails, and then throws that failure. */
  async close(): Promise<void> {
    const results = await Promise.allSettled(Array.from(this.vhosts.values(), (vhost) => vhost.close()));
    await this.folder.close();
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  private async load(wantedVhosts: readonly string[]): Promise<void> {
    const { catalog } = this.folder;
    const users = await catalog.list<User>('user');
    const vhosts = await catalog.list<VhostRecord>('vhost');
    const isFirstStart = users.length === 0 && vhosts.length === 0;

    const added: CatalogEntry[] = [];
    if (isFirstStart) {
      const guest = await createGuest();
      users.push(guest);
      added.push({ kind: 'user', record: guest });
    }
    for (const name of isFirstStart ? [DEFAULT_VHOST, ...wantedVhosts] : wantedVhosts) {
      if (vhosts.some((known) => known.name === name)) continue;
      const record = { name, id: randomUUID() };
      vhosts.push(record);
      added.push({ kind: 'vhost', record });
    }
    await catalog.save(added);

    this.users = new Users(users);
    for (const record of vhosts)
      this.vhosts.set(record.name, await Vhost.open(record, this.folder, this.context));
  }
}
