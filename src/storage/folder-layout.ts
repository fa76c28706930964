// Where things are in a data folder. See docs/storage-format.md.
import { open, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../base/errors.js';

export const FORMAT_VERSION = 1;
const FORMAT_FILE = 'leveret-format';

export const CATALOG = 'catalog';
export const VHOSTS = 'vhosts';

export function durablePath(vhostId: string): string {
  return `${VHOSTS}/${vhostId}/durable`;
}

/** Tells whether the folder is a data folder, and refuses one of another format. */
export async function hasOurFormat(folder: string): Promise<boolean> {
  const format = await readFile(join(folder, FORMAT_FILE), 'utf8').catch((error) => {
    if (codeOf(error) !== 'ENOENT') throw error;
  });
  if (format === undefined || format.trim() === String(FORMAT_VERSION)) return format !== undefined;
  const found = JSON.stringify(format.trim().slice(0, 20));
  throw new Error(`it has format ${found}, and this version of Leveret reads format ${FORMAT_VERSION}`);
}

export async function writeFormat(folder: string, format = String(FORMAT_VERSION)): Promise<void> {
  const file = join(folder, FORMAT_FILE);
  const draft = `${file}.${process.pid}`;
  await writeFile(draft, `${format}\n`, { flush: true });
  await rename(draft, file);
}

export async function syncFolder(path: string): Promise<void> {
  // Windows cannot sync a folder, and has no need to.
  if (process.platform === 'win32') return;
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

/** For a listing that failed. */
export function noneIfMissing(error: unknown): string[] {
  if (codeOf(error) === 'ENOENT') return [];
  throw error;
}
