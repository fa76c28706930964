import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';

/** The bytes of a definitions file. It has a name if it is one of several. */
export interface Source {
  name?: string;
  bytes: Uint8Array;
}

/** One file, or the files of a folder in the order of their names. */
export async function readSources(path: string): Promise<Source[]> {
  if (!(await stat(path)).isDirectory()) return [{ bytes: await readFile(path) }];
  // Editors and Kubernetes' mounts keep hidden copies beside the files.
  const names = (await readdir(path)).filter((name) => !name.startsWith('.'));
  const sources: Source[] = [];
  for (const name of names.sort()) {
    const file = join(path, name);
    if (!(await stat(file)).isFile())
      throw new Error(`${name} is not a file; only the files directly in a folder are read`);
    sources.push({ name, bytes: await readFile(file) });
  }
  return sources;
}
