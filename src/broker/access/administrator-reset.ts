// `leveret reset-admin`, for someone who has the data folder. The request is a file that the next start carries
// out, so it works alike for a single node and for a cluster, whose users are in etcd.
import { chown, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, StartupError } from '../../base/errors.js';
import { readFormat, readIfThere, syncFolder } from '../../storage/folder/folder-layout.js';
import type { Broker } from '../broker.js';
import { CatalogDraft } from '../catalog-draft.js';
import { hashPassword, importedHash, type PasswordHash } from './passwords.js';
import { hasRole } from './roles.js';

const RESET_FILE = 'reset-admin';

interface Reset {
  name: string;
  password: PasswordHash;
}

export async function requestReset(
  folder: string,
  name: string,
  askPassword: () => Promise<string>,
): Promise<void> {
  if ((await readFormat(folder)) === undefined) throw new Error(`${folder} is not a data folder`);
  const reset = { name, password: await hashPassword(Buffer.from(await askPassword())) };
  // A name that the start would refuse is refused now.
  carryOut(reset, new CatalogDraft(new Map(), new Map()));
  const file = join(folder, RESET_FILE);
  const unfinished = `${file}.${process.pid}`;
  await writeFile(unfinished, `${JSON.stringify(reset)}\n`, { mode: 0o600, flag: 'wx', flush: true });
  // Under sudo, the broker's own user must still be able to read it.
  const { uid, gid } = await stat(folder);
  if (process.getuid?.() === 0) await chown(unfinished, uid, gid);
  await rename(unfinished, file);
  await syncFolder(folder);
}

export async function applyRequestedReset(broker: Broker): Promise<void> {
  const file = join(broker.folder.path, RESET_FILE);
  try {
    const text = await readIfThere(file);
    if (text === undefined) return;
    const reset: Reset = JSON.parse(text);
    await broker.change((draft) => carryOut(reset, draft));
    await rm(file);
    await syncFolder(broker.folder.path);
    broker.context.logger.warn(
      { user: reset.name },
      'reset-admin has made this user an administrator with a new password',
    );
  } catch (cause) {
    throw new StartupError('DATA_DIR_UNUSABLE', `cannot carry out ${file}: ${messageOf(cause)}`, { cause });
  }
}

function carryOut({ name, password }: Reset, draft: CatalogDraft): void {
  draft.putUser(name, { password: importedHash(password.algorithm, password.hash) });
  const user = draft.user(name);
  if (!hasRole(user, 'administrator')) draft.putUser(name, { tags: [...user.tags, 'administrator'] });
}
