// What a track's id says: its queue, and its part in that queue. See docs/storage-format.md.
import type { Track } from '../../storage/tracks/track.js';

/** The jobs of side tracks, whose ids are negative. */
export const Role = { delayed: 0, retrying: 1, retried: 2, held: 3, seen: 4, partition: 5 } as const;
export type Role = (typeof Role)[keyof typeof Role];

const PRIORITIES = 256;
const IDS_PER_ROLE = 1024;
const SIDE_IDS_PER_QUEUE = 8 * IDS_PER_ROLE;

type Identified = Pick<Track, 'id'>;

export function sideTrackId(queueId: number, role: Role, number: number): number {
  return -(queueId * SIDE_IDS_PER_QUEUE + role * IDS_PER_ROLE + number);
}

export function queueIdOf({ id }: Identified): number {
  return Math.floor(id < 0 ? -id / SIDE_IDS_PER_QUEUE : id / PRIORITIES);
}

export function roleOf({ id }: Identified): Role | undefined {
  return id < 0 ? (Math.floor((-id % SIDE_IDS_PER_QUEUE) / IDS_PER_ROLE) as Role) : undefined;
}

/** Tells apart the side tracks of one role. */
export function sideNumberOf({ id }: Identified): number {
  return -id % IDS_PER_ROLE;
}

/** Ready messages leave by rank: by priority, and within one those that are back from a retry first. */
export function rankFor(priority: number, isRetried: boolean): number {
  return priority * 2 + Number(isRetried);
}

// An id counts priorities from the queue's default, modulo 256. A quorum queue of format 2 has all its
// messages under 0, and they must not be passed by newer ones that have no priority either.

export function rankOf(track: Identified, defaultPriority: number): number {
  const isRetried = track.id < 0;
  const fromDefault = isRetried ? sideNumberOf(track) : track.id % PRIORITIES;
  return rankFor((fromDefault + defaultPriority) % PRIORITIES, isRetried);
}

export function readyTrackId(queueId: number, rank: number, defaultPriority: number): number {
  const fromDefault = ((rank >> 1) - defaultPriority + PRIORITIES) % PRIORITIES;
  return rank & 1 ? sideTrackId(queueId, Role.retried, fromDefault) : queueId * PRIORITIES + fromDefault;
}
