import { join, resolve } from 'node:path';
import { isClusterFolder } from '../storage/folder/cluster-mark.js';
import { folderError } from '../storage/folder/data-folder.js';
import { CATALOG, durablePath, hasDatabase, readFormat } from '../storage/folder/folder-layout.js';
import { type FolderLock, lockFolder } from '../storage/folder/folder-lock.js';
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
  /** Only for a cluster node's folder: the vhosts of which it has no copy. */
  elsewhere?: string[];
}

/** Reads all of a stopped broker's data. A repair rebuilds each damaged database from what is readable. */
export async function checkFolder(given: string, shouldRepair: boolean): Promise<FolderReport> {
  const folder = resolve(given);
  const examine = async <Findings extends { problems: string[] }>(
    path: string,
    check: (copy?: NewDatabase) => Promise<Findings>,
  ): Promise<Findings & Repaired> => {
    if (shouldRepair) await NewDatabase.finishInstall(path);
    const findings = await check();
    if (!shouldRepair || findings.problems.length === 0) return findings;
    const keptAt = `${path}.damaged-${Date.now()}`;
    const copy = await NewDatabase.for(path);
    await check(copy)
      .then(() => copy.install(keptAt))
      .finally(() => copy.discard());
    return { ...findings, keptAt };
  };

  const held = await lock(folder);
  try {
    const { vhosts: records, ...catalog } = await examine(join(folder, CATALOG), (copy) =>
      checkCatalog(folder, copy),
    );
    const vhosts: FolderReport['vhosts'] = [];
    const elsewhere: string[] | undefined = (await isClusterFolder(folder)) ? [] : undefined;
    for (const { name, id } of records) {
      const path = join(folder, durablePath(id));
      if (elsewhere && !(await hasDatabase(folder, id))) elsewhere.push(name);
      else vhosts.push({ name, ...(await examine(path, (copy) => checkVhost(path, copy))) });
    }
    return { catalog, vhosts, elsewhere };
  } finally {
    await held.close();
  }
}

async function lock(folder: string): Promise<FolderLock> {
  try {
    if (!(await readFormat(folder))) throw new Error('it is not a Leveret data folder');
    return await lockFolder(folder);
  } catch (error) {
    throw folderError(folder, error);
  }
}
