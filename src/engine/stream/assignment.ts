import type { Cursor, Member } from './cursor.js';

/** Gives each member an even share, and moves as few partitions as that allows. */
export function shareOut(cursors: readonly Cursor[], members: Iterable<Member>): void {
  const owned = new Map(Array.from(members, (member) => [member, [] as Cursor[]]));
  const unowned: Cursor[] = [];
  for (const cursor of cursors) ((cursor.owner && owned.get(cursor.owner)) ?? unowned).push(cursor);
  for (const cursor of unowned) cursor.owner = undefined;

  // The larger shares go to those that have most already.
  const shares = [...owned]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([member, kept], rank) => ({ member, kept, size: Math.ceil((cursors.length - rank) / owned.size) }));
  for (const { kept, size } of shares) unowned.push(...kept.splice(Math.max(size, 0)));
  for (const { member, kept, size } of shares)
    for (const cursor of unowned.splice(0, Math.max(size - kept.length, 0))) cursor.owner = member;
}
