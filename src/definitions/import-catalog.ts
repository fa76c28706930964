// The part of an import that changes users, vhosts, permissions and limits.
import { z } from 'zod';
import type { Logins } from '../broker/access/logins.js';
import type { PasswordHash } from '../broker/access/passwords.js';
import { USER_LIMITS } from '../broker/access/users.js';
import { type CatalogDraft, withLimit } from '../broker/catalog-draft.js';
import { VHOST_LIMITS } from '../broker/vhost-record.js';
import { type DefinitionsFile, Entry } from './definitions-file.js';
import { passwordFrom, vhostChangesFrom } from './from-json.js';
import {
  integer,
  name,
  objectOrEmptyList,
  permissionShape,
  topicPermissionShape,
  userShape,
  vhostShape,
} from './shapes.js';

export const limitsShape = objectOrEmptyList(z.record(z.string(), integer));
const userEntry = userShape.extend({ name, limits: limitsShape.default({}) });
const vhostDetails = vhostShape
  .omit({ tracing: true })
  .extend({ default_queue_type: z.string().nullish(), protected_from_deletion: z.boolean().optional() });
const vhostFields = vhostDetails.extend({
  metadata: objectOrEmptyList(vhostDetails).optional(),
  limits: limitsShape.default({}),
});

export interface UserToImport {
  entry: Entry<z.output<typeof userEntry>>;
  password: PasswordHash | undefined;
}

/** Hashing takes time, so it is done before the catalog is locked for the change. */
export async function readUsers(file: DefinitionsFile, logins: Logins): Promise<UserToImport[]> {
  const users: UserToImport[] = [];
  for (const entry of file.read('users', userEntry)) {
    users.push({
      entry,
      password: await passwordFrom(entry.value, logins).catch((error) => entry.blame(error)),
    });
  }
  return users;
}

export function draftWholeBroker(file: DefinitionsFile, users: UserToImport[], draft: CatalogDraft): void {
  for (const entry of file.read('vhosts', vhostFields.extend({ name })))
    draftVhost(file, entry, entry.value.name, draft);
  for (const { entry, password } of users) {
    const { name, tags, limits } = entry.value;
    draft.putUser(name, { password, tags });
    draft.putUser(name, { limits: withLimits(file, entry, USER_LIMITS, draft.user(name).limits, limits) });
  }
  const scope = { user: name, vhost: name };
  for (const entry of file.read('permissions', permissionShape.extend(scope))) {
    const { user, ...permission } = entry.value;
    entry.check(() => draft.putPermission(user, permission));
  }
  for (const entry of file.read('topic_permissions', topicPermissionShape.extend(scope))) {
    const { user, ...permission } = entry.value;
    entry.check(() => draft.putTopicPermission(user, permission));
  }
}

/** A single-vhost export of RabbitMQ 4 has the vhost's own settings at its top. */
export function draftSingleVhost(file: DefinitionsFile, vhost: string, draft: CatalogDraft): void {
  draft.vhost(vhost);
  draftVhost(file, new Entry('the vhost', file.json, undefined).as(vhostFields), vhost, draft);
  for (const section of ['users', 'vhosts', 'permissions', 'topic_permissions'] as const) {
    for (const entry of file.entries(section))
      file.skip(entry, 'an import into one vhost does not change these');
  }
}

export function draftVhostLimits(
  file: DefinitionsFile,
  entry: Entry,
  vhost: string,
  limits: Record<string, number>,
  draft: CatalogDraft,
): void {
  draft.putVhost(vhost, { limits: withLimits(file, entry, VHOST_LIMITS, draft.vhost(vhost).limits, limits) });
}

function draftVhost(
  file: DefinitionsFile,
  entry: Entry<z.output<typeof vhostFields>>,
  vhost: string,
  draft: CatalogDraft,
): void {
  const details = { ...entry.value.metadata, ...entry.value };
  const type = vhostShape.shape.default_queue_type.safeParse(details.default_queue_type);
  if (!type.success)
    file.skip(
      entry,
      `its default queue type, ${details.default_queue_type}, is not provided; the rest is applied`,
    );
  draft.putVhost(vhost, vhostChangesFrom({ ...details, default_queue_type: type.data }));
  draft.putVhost(vhost, { isProtected: details.protected_from_deletion });
  draftVhostLimits(file, entry, vhost, details.limits, draft);
}

function withLimits<Name extends string>(
  file: DefinitionsFile,
  entry: Entry,
  known: readonly Name[],
  current: Partial<Record<Name, number>>,
  given: Record<string, number>,
): Partial<Record<Name, number>> {
  let limits = current;
  for (const [key, value] of Object.entries(given)) {
    const limit = known.find((each) => each === key);
    if (limit) limits = withLimit(limits, limit, value);
    else file.skip(entry, `the limit ${key} is not provided; the rest is applied`);
  }
  return limits;
}
