import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { syncFolder, VHOSTS, writeFormat } from '../storage/folder/folder-layout.js';
import { readBackup } from './backup-file.js';
import { NewDatabase } from './new-database.js';

/** What a file system puts in the root of a new volume. */
const NOT_DATA = 'lost+found';

/** Makes a data folder from a backup. The folder must be new or empty, and a failure leaves it empty. */
export async function restoreBackup(file: string, folder: string): Promise<void> {
  const contents = async () => (await readdir(folder)).filter((name) => name !== NOT_DATA);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  if ((await contents()).length > 0) throw new Error(`${folder} is not empty; restore into a new folder`);

  let database: NewDatabase | undefined;
  try {
    // No broker opens a folder with this format, so a restore that is killed cannot pass for a complete one.
    await writeFormat(folder, 'unfinished restore');
    await mkdir(join(folder, VHOSTS));
    for await (const item of readBackup(file)) {
      if (typeof item !== 'string') await database?.add(item);
      else {
        await database?.install();
        database = await NewDatabase.for(join(folder, item));
      }
    }
    await database?.install();
    await syncFolder(join(folder, VHOSTS));
    await writeFormat(folder);
    await syncFolder(folder);
  } catch (error) {
    await database?.discard();
    for (const name of await contents()) await rm(join(folder, name), { recursive: true, force: true });
    throw error;
  }
}
