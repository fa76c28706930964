// Who may define which shovel, and what is stored of it.
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { BrokerError, preconditionFailed } from '../base/errors.js';
import { hasRole } from '../broker/access/roles.js';
import { INTERNAL_USER, isVouched, type User } from '../broker/access/users.js';
import type { CatalogDraft } from '../broker/catalog-draft.js';
import type { FormerSource, ShovelRecord, SourceBinding } from '../broker/vhost-record.js';
import type { Json } from '../message/field-json.js';
import { assertNoLoop, sharePlace } from './shovel-ends.js';
import { bindingOf, mapUris, type ShovelSettings, shovelFrom } from './shovel-shape.js';
import { HIDDEN_PASSWORD, ShovelUri } from './shovel-uri.js';

/** For all but administrators. Each one takes two connections, and a place in the vhost's record. */
const MOST_SHOVELS = 100;
const MOST_FORMER_BINDINGS = 20;
const MOST_FORMER_SOURCES = 5;

interface ShovelRequest {
  vhost: string;
  name: string;
  value: Record<string, Json>;
  /** Its local ends get this user's permissions. */
  creator: User;
}

export function urisOf(value: unknown): ShovelUri[] {
  const { source, destination } = shovelFrom(value);
  return [...source.uris, ...destination.uris];
}

/** A remote address would let a tenant reach whatever the broker's machine can. */
export function assertMayDefine(draft: CatalogDraft, { vhost, name, value, creator }: ShovelRequest): void {
  if (hasRole(creator, 'administrator')) return;
  const forbidden = urisOf(value).find((uri) => !mayName(creator, uri));
  if (forbidden) {
    const what = forbidden.isLocal ? 'another user' : 'a remote address';
    throw new BrokerError('ACCESS_REFUSED', `only an administrator may name ${what} in a shovel`);
  }
  const { user_id: userId = creator.name } = shovelFrom(value).properties;
  if (userId !== creator.name && !creator.tags.includes('impersonator'))
    throw new BrokerError(
      'ACCESS_REFUSED',
      "only an administrator or impersonator may set another user's user_id",
    );
  if (!draft.shovel(vhost, name) && (draft.vhost(vhost).shovels?.length ?? 0) >= MOST_SHOVELS)
    throw preconditionFailed(`only an administrator may give a vhost more than ${MOST_SHOVELS} shovels`);
}

export function mayName(creator: User, { isLocal, user = creator.name }: ShovelUri): boolean {
  return hasRole(creator, 'administrator') || (isLocal && user === creator.name);
}

/** Tells whether it is new. */
export function draftShovel(draft: CatalogDraft, { vhost, name, value, creator }: ShovelRequest): boolean {
  const settings = shovelFrom(value);
  assertNoLoop(settings, vhost, name);
  const binding = bindingOf(settings.source);
  const old = draft.shovel(vhost, name);
  const formerSources = old ? formerSourcesOf(old, settings.source, creator) : [];
  const formerBindings = bindingsOf(old)
    .filter((each) => !isDeepStrictEqual(each, binding))
    .slice(-MOST_FORMER_BINDINGS);
  return draft.putShovel(vhost, {
    name,
    id: old?.id ?? randomUUID(),
    value: mapUris(value, (uri) => (uri.isMasked && !uri.isLocal ? unmasked(uri, old) : uri).toStore),
    ...(creator !== INTERNAL_USER && { user: creator.name }),
    ...(isVouched(creator) && { vouchedTags: creator.tags }),
    ...(formerBindings.length > 0 && { formerBindings }),
    ...(formerSources.length > 0 && { formerSources }),
  });
}

/** Call when the shovel's queue there is gone. */
export function forgetFormerSource(
  draft: CatalogDraft,
  vhost: string,
  { name, id }: ShovelRecord,
  former: FormerSource,
): void {
  const shovel = draft.vhosts.has(vhost) ? draft.shovel(vhost, name) : undefined;
  if (shovel?.id !== id) return;
  const { formerSources: before = [], ...rest } = shovel;
  const formerSources = before.filter((each) => !isDeepStrictEqual(each, former));
  draft.putShovel(vhost, { ...rest, ...(formerSources.length > 0 && { formerSources }) });
}

/** The places where the shovel has a queue that it no longer reads. It goes only where its new user could send it. */
function formerSourcesOf(old: ShovelRecord, source: ShovelSettings['source'], creator: User): FormerSource[] {
  const before = shovelFrom(old.value).source;
  const latest = { uris: before.uris.map(({ text }) => text), leftAt: Date.now() };
  return [...(old.formerSources ?? []), ...(before.exchange === undefined ? [] : [latest])]
    .filter((former) => {
      const uris = former.uris.map((text) => new ShovelUri(text));
      const isInUse = source.exchange !== undefined && sharePlace(uris, source.uris);
      return !isInUse && uris.every((uri) => mayName(creator, uri));
    })
    .slice(-MOST_FORMER_SOURCES);
}

function bindingsOf(shovel: ShovelRecord | undefined): SourceBinding[] {
  if (!shovel) return [];
  return [shovel.formerBindings ?? [], bindingOf(shovelFrom(shovel.value).source) ?? []].flat();
}

/** So that a definition can be read, edited and put back. The password never goes to another address. */
function unmasked({ text }: ShovelUri, old: ShovelRecord | undefined): ShovelUri {
  const known = old && urisOf(old.value).find(({ masked }) => masked === text);
  if (known) return known;
  throw preconditionFailed(`${HIDDEN_PASSWORD} stands only for the password of a URI that this shovel has`);
}
