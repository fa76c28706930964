import { Readable } from 'node:stream';
import type { Broker } from '../broker/broker.js';
import type { Vhost } from '../broker/vhost.js';
import { CATALOG, durablePath } from '../storage/folder/folder-layout.js';
import type { Put } from '../storage/level/checksum.js';
import { encodeBackup } from './backup-file.js';

/** A vhost's database as it was between two commits. */
export interface VhostSnapshot {
  id: string;
  entries: AsyncIterable<[key: Buffer, value: Buffer]> & { close(): unknown };
}

/** A copy of a running broker's durable data, with all that was confirmed before the call. */
export function streamBackup(broker: Broker): Promise<Readable> {
  return broker.whileUnchanged(async () => {
    const vhosts = [...broker.vhosts.values()];
    // A stop has to end this wait, since the broker closes its vhosts only after `whileUnchanged`.
    await Promise.all(vhosts.map((vhost) => vhost.engine.whileRunning(vhost.engine.barrier())));
    const down = vhosts.find((vhost) => !vhost.isRunning);
    if (down) throw down.downError();
    // All snapshots are taken in one synchronous step, so they agree with the catalog.
    return backupOf(broker.folder.catalog.toPuts(), vhosts.map(snapshotOf));
  });
}

export function snapshotOf(vhost: Vhost): VhostSnapshot {
  return { id: vhost.record.id, entries: vhost.snapshot() };
}

export function backupOf(catalog: readonly Put[], snapshots: readonly VhostSnapshot[]): Readable {
  const databases = [
    { path: CATALOG, entries: catalog.map(({ key, value }): [Buffer, Buffer] => [key, value]) },
    ...snapshots.map(({ id, entries }) => ({ path: durablePath(id), entries })),
  ];
  return Readable.from(encodeBackup(databases), { objectMode: false }).on('close', () => closeAll(snapshots));
}

/** An open snapshot keeps LevelDB from giving disk back. */
export function closeAll(snapshots: readonly VhostSnapshot[]): void {
  void Promise.allSettled(snapshots.map(({ entries }) => entries.close()));
}
