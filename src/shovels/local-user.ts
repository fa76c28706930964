// Whose permissions a shovel's end on this broker has.

import { hasRole } from '../broker/access/roles.js';
import { carriedUser, INTERNAL_USER, recordOf, type User, vouchedUser } from '../broker/access/users.js';
import type { ShovelRecord } from '../broker/vhost-record.js';
import { shovelFrom } from '../definitions/shovel-shape.js';
import type { ShovelUri } from '../definitions/shovel-uri.js';
import type { Role } from './link.js';

/** A shovel may set these without speaking for the message's sender, since they say only how it is queued. */
const NEUTRAL_PROPERTIES = ['delivery_mode', 'priority', 'expiration'];

/** The user who set the shovel, or nothing if that user has been deleted. */
export function ownerOf(
  users: ReadonlyMap<string, User>,
  { user, vouchedTags }: ShovelRecord,
): User | undefined {
  return user === undefined ? INTERNAL_USER : carriedUser({ name: user, vouchedTags }, users);
}

export function localUser(
  users: ReadonlyMap<string, User>,
  shovel: ShovelRecord,
  role: Role,
  { user: name = shovel.user }: ShovelUri,
): User {
  const owner = ownerOf(users, shovel);
  const user = name === undefined || name === shovel.user ? owner : users.get(name);
  if (!user) throw new Error(`user '${name}' does not exist`);
  if (role === 'source' || user.tags.includes('impersonator') || !keepsUserIds(shovel, owner)) return user;
  return vouchedUser(user.name, [...user.tags, 'impersonator'], recordOf(user));
}

/**
 * A `user_id` was checked when the message was published to the source. It still holds if the shovel does not
 * rewrite the message. An administrator may do that too, since it could give itself the tag.
 */
function keepsUserIds(shovel: ShovelRecord, owner: User | undefined): boolean {
  if (owner && hasRole(owner, 'administrator')) return true;
  return Object.keys(shovelFrom(shovel.value).properties).every((name) => NEUTRAL_PROPERTIES.includes(name));
}
