import { NO_PASSWORD, type PasswordHash } from './passwords.js';

export const GUEST = 'guest';

/** What a user may do in one vhost: a pattern of names for each kind of use. */
export interface Permission {
  readonly vhost: string;
  readonly configure: string;
  readonly write: string;
  readonly read: string;
}

/** Patterns of routing keys, for one topic exchange. */
export interface TopicPermission {
  readonly vhost: string;
  readonly exchange: string;
  readonly write: string;
  readonly read: string;
}

export const USER_LIMITS = ['max-connections', 'max-channels'] as const;

/** Never changed: a change makes a new record. */
export interface User {
  readonly name: string;
  readonly tags: readonly string[];
  readonly password: PasswordHash;
  readonly limits: Partial<Record<(typeof USER_LIMITS)[number], number>>;
  readonly permissions: readonly Permission[];
  readonly topicPermissions: readonly TopicPermission[];
}

export function newUser(name: string): User {
  return { name, tags: [], password: NO_PASSWORD, limits: {}, permissions: [], topicPermissions: [] };
}

/** Runs the imported shovels that belong to no user. It has every permission, is never stored, and cannot log in. */
export const INTERNAL_USER: User = {
  ...newUser('leveret-internal'),
  tags: ['administrator', 'impersonator'],
};

/** Let in by an authenticator that gave its tags. It is never stored. */
interface VouchedUser extends User {
  /** The catalog's user of the same name, whose permissions and limits it has. */
  readonly record: User | undefined;
}

export function vouchedUser(name: string, tags: readonly string[], record: User | undefined): VouchedUser {
  return { ...(record ?? newUser(name)), tags, password: NO_PASSWORD, record };
}

export function isVouched(user: User): user is VouchedUser {
  return 'record' in user;
}

/** The version of the catalog's user that this one is, or draws on. */
export function recordOf(user: User): User | undefined {
  return isVouched(user) ? user.record : user;
}

/** A login that one node of a cluster has checked, as it tells another. */
export interface CarriedUser {
  readonly name: string;
  readonly vouchedTags?: readonly string[];
  readonly isInternal?: boolean;
}

export function carry(user: User): CarriedUser {
  if (user === INTERNAL_USER) return { name: user.name, isInternal: true };
  return { name: user.name, vouchedTags: isVouched(user) ? user.tags : undefined };
}

/** Nothing if it has been deleted. */
export function carriedUser(
  { name, vouchedTags, isInternal }: CarriedUser,
  users: ReadonlyMap<string, User>,
): User | undefined {
  if (isInternal) return INTERNAL_USER;
  return vouchedTags ? vouchedUser(name, vouchedTags, users.get(name)) : users.get(name);
}

export function fullPermission(vhost: string): Permission {
  return { vhost, configure: '.*', write: '.*', read: '.*' };
}
