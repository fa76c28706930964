import { Readable } from 'node:stream';
import type { Broker } from '../broker/broker.js';
import { CATALOG, durablePath } from '../storage/folder-layout.js';
import { encodeBackup } from './backup-file.js';

/** A copy of a running broker's durable data, with all that was confirmed before the call. */
export function streamBackup(broker: Broker): Promise<Readable> {
  return broker.whileUnchanged(async () => {
    const vhosts = [...broker.vhosts.values()];
    await Promise.all(vhosts.map((vhost) => vhost.whileRunning(vhost.whenSaved())));
    const down = vhosts.find((vhost) => !vhost.isRunning);
    if (down) throw down.downError();
    // Taken in one step. Each is its database as it was between two commits.
    const snapshots = vhosts.map(({ record, stores }) => ({
      path: durablePath(record.id),
      entries: stores.durable.snapshot(),
    }));
    const catalog = broker.folder.catalog.toPuts().map(({ key, value }): [Buffer, Buffer] => [key, value]);
    const stream = Readable.from(encodeBackup([{ path: CATALOG, entries: catalog }, ...snapshots]), {
      objectMode: false,
    });
    // An open snapshot keeps LevelDB from giving disk back.
    return stream.on('close', () => void Promise.allSettled(snapshots.map(({ entries }) => entries.close())));
  });
}
