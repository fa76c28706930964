import { appendFile, link, mkdir, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { folderError } from '../storage/data-folder.js';
import { CATALOG, durablePath, hasOurFormat } from '../storage/folder-layout.js';
import { Database } from '../storage/level/database.js';
import { checkCatalog } from './check-catalog.js';
import { checkVhost, type VhostFindings } from './check-vhost.js';
import { NewDatabase } from './new-database.js';

interface Repaired {
  /** Where the damaged files are kept, if it was repaired. */
  keptAt?: string;
}

export interface FolderReport {
  catalog: { users: number; problems: string[] } & Repaired;
  vhosts: ({ name: string } & VhostFindings & Repaired)[];
}

/** Reads all of a stopped broker's data. A repair rebuilds each damaged database from what is readable. */
export async function checkFolder(given: string, shouldRepair: boolean): Promise<FolderReport> {
  const folder = resolve(given);
  const examine = async <Findings extends { problems: string[] }>(
    path: string,
    check: (copy?: NewDatabase) => Promise<Findings>,
  ): Promise<Findings & Repaired> => {
    const findings = await check();
    if (!shouldRepair || findings.problems.length === 0) return findings;
    const keptAt = `${path}.damaged-${Date.now()}`;
    const copy = await NewDatabase.for(path);
    await check(copy)
      .then(() => copy.install(keptAt))
      .finally(() => copy.discard());
    return { ...findings, keptAt };
  };

  let unlock = await lock(folder);
  try {
    const { vhosts: records, ...catalog } = await examine(join(folder, CATALOG), (copy) =>
      checkCatalog(folder, copy),
    );
    if (catalog.keptAt) {
      // The lock went with the old files.
      await unlock();
      unlock = await lock(folder);
    }
    const vhosts: FolderReport['vhosts'] = [];
    for (const { name, id } of records) {
      const path = join(folder, durablePath(id));
      vhosts.push({ name, ...(await examine(path, (copy) => checkVhost(path, copy))) });
    }
    return { catalog, vhosts };
  } finally {
    await unlock();
  }
}

/** Takes the catalog's lock through a stand-in that shares its lock file, since opening a damaged database changes it. */
async function lock(folder: string): Promise<() => Promise<void>> {
  const standIn = join(folder, `check-${process.pid}`);
  const remove = () => rm(standIn, { recursive: true, force: true });
  try {
    if (!(await hasOurFormat(folder))) throw new Error('it is not a Leveret data folder');
    const lockFile = join(folder, CATALOG, 'LOCK');
    await mkdir(dirname(lockFile), { recursive: true });
    await appendFile(lockFile, '');
    await mkdir(standIn, { recursive: true });
    await link(lockFile, join(standIn, 'LOCK'));
    const database = await Database.open(standIn);
    return () => database.close().then(remove);
  } catch (error) {
    await remove().catch(() => {});
    throw folderError(folder, error);
  }
}
