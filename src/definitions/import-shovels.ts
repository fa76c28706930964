import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { hasRole } from '../broker/access/roles.js';
import { fullPermission, INTERNAL_USER, type User } from '../broker/access/users.js';
import type { CatalogDraft } from '../broker/catalog-draft.js';
import type { DefinitionsFile, Entry } from './definitions-file.js';
import { name, table } from './shapes.js';
import { draftShovel, urisOf } from './shovel-draft.js';
import { relocated } from './shovel-relocation.js';

/** `user` is Leveret's own, so that a tenant's shovel does not come back with an administrator's permissions. */
export const shovelEntry = z.object({ vhost: name.optional(), name, value: table, user: name.optional() });

export interface ShovelToImport {
  file: DefinitionsFile;
  entry: Entry<z.output<typeof shovelEntry>>;
  vhost: string;
}

/** One that cannot run here is listed and left out, since RabbitMQ has kinds that Leveret lacks. */
export function draftShovels(
  shovels: readonly ShovelToImport[],
  importer: User | undefined,
  draft: CatalogDraft,
): void {
  for (const shovel of shovels) {
    const { file, entry, vhost } = shovel;
    const { name, user } = entry.value;
    file.attempt(entry, () => {
      const value = relocatedValue(shovel, draft);
      const creator = user === undefined ? ownerFor(value, importer, draft) : draft.user(user);
      draftShovel(draft, { vhost, name, value, creator });
    });
  }
}

/** A file that a person wrote, and that names no vhost for the shovel, means its URIs as they are. */
function relocatedValue({ file, entry, vhost }: ShovelToImport, draft: CatalogDraft) {
  const original = file.json.original_vhost_name;
  const from = entry.value.vhost ?? (typeof original === 'string' ? original : undefined);
  if (from === undefined && file.version === '') return entry.value.value;
  return relocated(entry.value.value, { from, to: vhost, exists: (name) => draft.vhosts.has(name) });
}

/**
 * In RabbitMQ a shovel has no owner and every permission. Here it gets the importer, or at the start an
 * administrator, if that user has every permission at the shovel's local ends.
 */
function ownerFor(value: unknown, importer: User | undefined, draft: CatalogDraft): User {
  const needed = urisOf(value).filter(({ isLocal, user }) => isLocal && user === undefined);
  const candidates = importer ? [importer] : [...draft.users.values()];
  const isFit = (user: User): boolean =>
    hasRole(user, 'administrator') &&
    needed.every(({ vhost }) =>
      draft.users.get(user.name)?.permissions.some((each) => isDeepStrictEqual(each, fullPermission(vhost))),
    );
  return candidates.find(isFit) ?? INTERNAL_USER;
}
