import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { newVhostRecord, type VhostRecord } from '../broker/vhost-record.js';
import {
  CATALOG_STATE_KEY,
  type CatalogState,
  catalogPuts,
  recordsOfKind,
} from '../storage/folder/catalog.js';
import { CATALOG, VHOSTS } from '../storage/folder/folder-layout.js';
import { parseJson } from '../storage/level/checksum.js';
import type { NewDatabase } from './new-database.js';
import { scanReadable } from './scan.js';
import { checkWatermark } from './vhost-records.js';

interface CatalogFindings {
  users: number;
  vhosts: VhostRecord[];
  problems: string[];
}

/** Verifies the users and the list of vhosts. With `copy`, it also writes a sound catalog of all that is readable. */
export async function checkCatalog(folder: string, copy?: NewDatabase): Promise<CatalogFindings> {
  const path = join(folder, CATALOG);
  const problems: string[] = [];
  const report = (problem: string): void => void problems.push(problem);
  const entries = new Map<string, { id?: string }>();
  let state: CatalogState = { sequence: 0, count: 0 };
  for await (const [key, value] of scanReadable(path, report)) {
    if (key.equals(CATALOG_STATE_KEY)) state = parseJson(value);
    else entries.set(key.toString(), parseJson(value));
  }
  await checkWatermark(path, state.sequence, report);
  if (entries.size !== state.count) report(`it has ${entries.size} of its ${state.count} entries`);

  // If the catalog is sound, an unlisted folder is one that a crash left while its vhost was being created.
  const listed = new Set(Array.from(entries.values(), ({ id }) => id));
  for (const id of problems.length > 0 ? await readdir(join(folder, VHOSTS)).catch(() => []) : []) {
    if (listed.has(id)) continue;
    const record = { ...newVhostRecord(`recovered-${id}`), id };
    entries.set(`vhost:${record.name}`, record);
    report(`a vhost with no entry: a repair names it ${record.name}`);
  }

  for (const put of catalogPuts(entries, state.sequence)) await copy?.add(put);
  const vhosts = [...recordsOfKind<VhostRecord>(entries, 'vhost').values()];
  return { users: recordsOfKind(entries, 'user').size, vhosts, problems };
}
