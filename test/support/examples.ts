import { mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { temporaryFolder } from './broker.js';

/** The JavaScript examples of a docs page. Each starts with a comment that names its file. */
export async function examplesOf(page) {
  const text = await readFile(page, 'utf8');
  const sources = new Map(
    Array.from(text.matchAll(/```js\n(?:\/\/ (\S+))?(.*?)```/gs), ([, name, source]) => [name, source]),
  );
  /** A folder with all of them, and with Leveret and amqplib installed. */
  async function project() {
    const folder = await temporaryFolder();
    await mkdir(join(folder, 'node_modules'));
    await symlink(resolve('.'), join(folder, 'node_modules/leveret'));
    await symlink(resolve('node_modules/amqplib'), join(folder, 'node_modules/amqplib'));
    for (const [name, source] of sources) await writeFile(join(folder, name), source);
    return folder;
  }
  const example = async (name) => join(await project(), name);
  return { text, names: [...sources.keys()], project, example };
}
