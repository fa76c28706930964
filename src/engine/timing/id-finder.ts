import { keyOfText, messageIdKey } from '../../message/keys.js';
import { HashIndex } from '../../storage/scratch/hash-index.js';
import type { Track } from '../../storage/tracks/track.js';
import { type WalkProgress, walk } from '../background/walk.js';
import type { Services } from '../services.js';

/** More buckets than a timetable can have. */
const BUCKETS = 2048;
const MOST_WITH_ONE_HASH = 8;

/** Finds waiting messages by id. A search indexes what has come since the last, so publishing costs nothing more. */
export class IdFinder {
  private readonly index: HashIndex;
  private readonly indexed = new Map<Track, WalkProgress & { number: number }>();
  /** Hashes with more messages than the index takes. Those are found by reading all. */
  private readonly crowded = new Set<number>();

  constructor(
    private readonly services: Pick<Services, 'pacer' | 'scratch'>,
    private readonly buckets: readonly Track[],
  ) {
    this.index = new HashIndex(services.scratch);
  }

  async forEach(messageId: string, visit: (bucket: Track, position: number) => void): Promise<void> {
    const key = keyOfText(messageId);
    const hash = this.index.hash(key);
    const visitIfSame = (bucket: Track, position: number): void => {
      if (bucket.isReady(position) && messageIdKey(bucket.content(position)) === key) visit(bucket, position);
    };
    await this.catchUp();
    for (const value of this.valuesOf(hash))
      visitIfSame(this.buckets[value % BUCKETS] as Track, Math.floor(value / BUCKETS));
    if (!this.crowded.has(hash)) return;
    for (const bucket of this.buckets)
      await walk(this.services.pacer, bucket, { next: 0 }, (position) => visitIfSame(bucket, position));
  }

  forget(bucket: Track, position: number): void {
    const progress = this.indexed.get(bucket);
    if (!progress || position >= progress.next) return;
    const key = messageIdKey(bucket.content(position));
    if (key !== undefined) this.index.delete(this.index.hash(key), position * BUCKETS + progress.number);
    if (this.crowded.size > 0 && this.buckets.every((each) => each.readyCount <= Number(each === bucket)))
      this.crowded.clear();
  }

  /** After a purge. */
  clear(): void {
    this.index.clear();
    this.crowded.clear();
  }

  private async catchUp(): Promise<void> {
    for (const [number, bucket] of this.buckets.entries()) {
      const progress = this.indexed.get(bucket) ?? { next: 0, number };
      this.indexed.set(bucket, progress);
      if (bucket.nextReady(progress.next) < bucket.tail)
        await walk(this.services.pacer, bucket, progress, (position) => this.add(bucket, position, number));
    }
  }

  private add(bucket: Track, position: number, number: number): void {
    const key = messageIdKey(bucket.content(position));
    if (key === undefined) return;
    const hash = this.index.hash(key);
    if (this.valuesOf(hash).length >= MOST_WITH_ONE_HASH) this.crowded.add(hash);
    else this.index.add(hash, position * BUCKETS + number);
  }

  private valuesOf(hash: number): number[] {
    const values: number[] = [];
    this.index.find(hash, (value) => values.push(value) === 0);
    return values;
  }
}
