import { copyFile, link, mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../base/errors.js';
import { verified } from '../storage/level/checksum.js';
import { Database } from '../storage/level/database.js';

/**
 * Gives every record of a database that can still be read and passes its checksum, and reports the
 * rest. It works on a copy, since LevelDB changes what it opens and deletes a damaged log.
 */
export async function* scanReadable(
  path: string,
  report: (problem: string) => void,
): AsyncGenerator<[key: Buffer, value: Buffer]> {
  const copy = `${path}.scan`;
  try {
    const database = await openCopy(path, copy, report);
    try {
      if (await database.hasDroppedRecords()) report('a part of the log is unreadable');
      for await (const [key, value] of database.scan((error) => report(messageOf(error)))) {
        try {
          verified(key, value);
        } catch (error) {
          report(messageOf(error));
          continue;
        }
        yield [key, value];
      }
    } finally {
      await database.close();
    }
  } finally {
    await rm(copy, { recursive: true, force: true });
  }
}

async function openCopy(path: string, copy: string, report: (problem: string) => void): Promise<Database> {
  await rm(copy, { recursive: true, force: true });
  await mkdir(copy, { recursive: true });
  const files = await readdir(path).catch((): string[] => []);
  // Closing any descriptor of the lock file would give up this process's lock.
  for (const name of files.filter((each) => each !== 'LOCK')) {
    const [from, to] = [join(path, name), join(copy, name)];
    // Tables never change, so a link does for them and takes no room.
    await (name.endsWith('.ldb') ? link(from, to).catch(() => copyFile(from, to)) : copyFile(from, to));
  }
  try {
    return await Database.open(copy);
  } catch (error) {
    report(`it does not open: ${messageOf(Object(error).cause ?? error)}`);
    await Database.rebuildIndex(copy);
    return Database.open(copy);
  }
}
