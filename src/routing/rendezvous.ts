// Weighted rendezvous hashing. Which queue has which keys follows from this arithmetic, so any
// change to it would reorder the messages of those who upgrade.
import { createHash } from 'node:crypto';

/** A destination that competes for keys. Which keys it wins depends only on its id and its weight. */
export class Candidate<T> {
  readonly mask: number;
  readonly factor: number;
  readonly inverseWeight: number;

  constructor(
    readonly value: T,
    readonly id: string,
    weight: number,
  ) {
    const seed = createHash('sha256').update(id).digest();
    this.mask = seed.readInt32BE(0);
    this.factor = seed.readInt32BE(4) | 1;
    this.inverseWeight = 1 / weight;
  }
}

/**
 * Each candidate draws an exponential waiting time for the key, divided by its weight, and the shortest wins.
 * So adding or removing a candidate moves only the keys that it wins.
 */
export function winnerOf<T>(key: string, candidates: readonly Candidate<T>[]): T | undefined {
  const hash = hashOf(key);
  let winner: Candidate<T> | undefined;
  let shortest = Number.POSITIVE_INFINITY;
  for (let index = 0; index < candidates.length; index++) {
    const candidate = candidates[index] as Candidate<T>;
    const draw = ((scramble(Math.imul(hash ^ candidate.mask, candidate.factor)) >>> 0) + 0.5) * 2 ** -32;
    // The time is never below this, which spares nearly all of the logarithms.
    if (draw * candidate.inverseWeight > shortest) continue;
    const time = -Math.log1p(-draw) * candidate.inverseWeight;
    if (!winner || time < shortest || (time === shortest && candidate.id < winner.id)) {
      winner = candidate;
      shortest = time;
    }
  }
  return winner?.value;
}

/** FNV-1a over UTF-16 code units. */
function hashOf(key: string): number {
  let hash = 0x811c9dc5 | 0;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193);
  return scramble(hash);
}

/** Lets every bit affect every other, with the constants of MurmurHash3. */
function scramble(bits: number): number {
  const once = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}
