// A group's copy of a message has no TTL, so its row holds its place in the stream there.

import { MOST_PARTITIONS } from '../../arguments/queue-arguments.js';
import type { Track } from '../../storage/tracks/track.js';

/** Added to the place, so that a queue which gets such a row from a repair reads it as a TTL of centuries. */
const MARK = 2 ** 44;
const OFFSETS = 2 ** 41;

export interface Place {
  readonly partition: number;
  readonly offset: number;
  /** It is back from the parking queue, and so the group's position has passed it already. */
  readonly isRedriven: boolean;
}

export function encodePlace({ partition, offset, isRedriven }: Place): number {
  return MARK + ((offset % OFFSETS) * 2 + Number(isRedriven)) * MOST_PARTITIONS + partition;
}

export function placeIn(track: Track, position: number): Place {
  const encoded = track.ttl(position) - MARK;
  const rest = Math.floor(encoded / MOST_PARTITIONS);
  return { partition: encoded % MOST_PARTITIONS, offset: Math.floor(rest / 2), isRedriven: rest % 2 === 1 };
}
