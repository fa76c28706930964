// Which track a waiting message goes in. Any choice fires in the right order; this one keeps messages
// that fall due together close on disk, as the slots of a hierarchical timing wheel do.
import type { Track } from '../../storage/tracks/track.js';
import { NEVER } from '../background/background-job.js';
import { sideNumberOf } from '../tracks/track-ids.js';

/** What a bucket's times mean: due times on the vhost's clock, due times on the wall clock, or arrivals to which the queue's delay is added. */
export type Basis = 'steady' | 'wall' | 'arrival';

/** Each basis has a common bucket, and after it nine levels of slots. At most 33 slots of a level are ahead. */
const WHEELS: Record<Basis, { common: number; slots: number }> = {
  steady: { common: 0, slots: 64 },
  wall: { common: 577, slots: 48 },
  arrival: { common: 1023, slots: 0 },
};

const MOST_UNSORTED_IN_COMMON = 1024 * 1024;
const NARROWEST_MS = 64;
const WIDENING = 16;

export function basisOf(bucket: Track): Basis {
  const number = sideNumberOf(bucket);
  if (number < WHEELS.wall.common) return 'steady';
  return number < WHEELS.arrival.common ? 'wall' : 'arrival';
}

export function commonBucket(basis: Basis): number {
  return WHEELS[basis].common;
}

/** While the common bucket is small, or the message falls due after all in it, no other bucket is needed. */
export function fitsCommonBucket(bucket: Track, time: number): boolean {
  if (bucket.storedBytes < MOST_UNSORTED_IN_COMMON || time >= (bucket.dues?.latest ?? time)) return true;
  return basisOf(bucket) === 'arrival';
}

/** The widest slot that is at least two of its widths away. */
export function wheelBucket(basis: Basis, time: number, wait: number): number {
  const { common, slots } = WHEELS[basis];
  let level = 0;
  while (2 * widthAt(level + 1) <= wait) level++;
  return common + 1 + level * slots + (Math.floor(time / widthAt(level)) % slots);
}

/** When a bucket should be split into narrower ones, because firing its messages in order would mean random reads. */
export function splitTime(bucket: Track, budget: number): number {
  const isUnsorted = bucket.readyCount > 0 && bucket.dues?.areInOrder === false;
  if (!isUnsorted || bucket.storedBytes < budget / 4) return NEVER;
  const { common, slots } = WHEELS[basisOf(bucket)];
  const level = Math.floor((sideNumberOf(bucket) - common - 1) / slots);
  if (level < 1) return NEVER;
  const width = widthAt(level);
  return (Math.floor((bucket.dues?.latest ?? NEVER) / width) - 1) * width;
}

function widthAt(level: number): number {
  return NARROWEST_MS * WIDENING ** level;
}
