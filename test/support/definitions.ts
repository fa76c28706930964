import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { temporaryFolder } from './broker.js';

/** A folder with these files, by name. Text is written as it is, and anything else as JSON. */
export async function folderWith(files: Record<string, unknown>): Promise<string> {
  const folder = await temporaryFolder();
  for (const [name, content] of Object.entries(files))
    await writeFile(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
  return folder;
}
