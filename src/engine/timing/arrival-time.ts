// The row of a message that waits has its due time, and in place of its TTL the time when it reached the queue.
// So the queue's settings can be applied as they are now, and the message's own TTL is read from its properties.
import type { Track } from '../../storage/tracks/track.js';

/** Above any time, and above any TTL that format 2 has in these rows. */
const MARK = 2 ** 44;

/** @param hasOwnDelay whether its delay headers count */
export function encodeArrival(time: number, hasOwnDelay = false): number {
  return time + (hasOwnDelay ? 2 * MARK : MARK);
}

/** Nothing for a row of format 2. */
export function arrivalIn(bucket: Track, position: number): number | undefined {
  const encoded = bucket.ttl(position);
  return encoded < MARK ? undefined : encoded % MARK;
}

export function hasOwnDelay(bucket: Track, position: number): boolean {
  return bucket.ttl(position) >= 2 * MARK;
}
