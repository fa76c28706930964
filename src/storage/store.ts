import type { Chunk } from '../base/chunk.js';
import { Task } from '../base/scheduler.js';
import type { Message } from '../message/message.js';
import type { Block } from './bodies/block.js';
import { BlockPacker } from './bodies/block-packer.js';
import { BlockStore } from './bodies/block-store.js';
import { expandBlocks, expandedSync } from './bodies/compression.js';
import type { LogIds } from './bodies/log-ids.js';
import type { Disk } from './level/database.js';
import type { MemoryUser } from './memory-budget.js';
import { RecordCache } from './cache/record-cache.js';
import type { RecordSource } from './cache/record-table.js';
import type { StoredRecord } from './cache/stored-record.js';
import { guarded, type StorageContext } from './storage-context.js';
import { Track, type TrackHost } from './tracks/track.js';
import { TrackIndex } from './index/track-index.js';
import { emptySummary } from './index/track-summary.js';

/** What an unflushed message's object and its place in a track take beside its bytes. */
const UNFLUSHED_OVERHEAD = 192;
const MOST_UNFLUSHED_BYTES = 4 * 1024 * 1024;
const LEAST_READ_LIMIT = 32 * 1024 * 1024;
const SWEPT_PER_TURN = 2048;

/** Tracks, their blocks and their pages, cached over one database. Subclasses decide when to write. */
export abstract class Store implements TrackHost, RecordSource, MemoryUser {
  storedBytes = 0;
  bytesRead = 0;
  blockingReads = 0;
  readonly cache: RecordCache;
  protected readonly blocks: BlockStore;
  /** What unflushed messages have been charged: whole reads, since a message pins the one that it came in. */
  protected unflushedBytes = 0;
  /** The part of `unflushedBytes` that came since the last commit, or the last packing of a spill store. */
  protected newUnflushedBytes = 0;
  protected readonly unflushedLimit: number;
  protected isStopped = false;
  protected readonly tracks = new Set<Track>();
  protected recoveredDefinitions: unknown[] = [];

  private unflushedTracks: Track[] = [];
  private lastRead: Chunk | undefined;
  private readonly purgedTracks = new Set<Track>();
  private readonly sweeping: Task;
  private readonly afterSweep: (() => void)[] = [];
  /** Reading a backlog leaves as much again in evicted buffers that wait to be collected. */
  private readonly readLimit: number;
  private readonly trimming = new Task(() => this.cache.shed(this.cache.bytes - (this.readLimit * 7) / 8));

  constructor(
    protected readonly context: StorageContext,
    ids: LogIds,
    readonly isDurable: boolean,
  ) {
    this.cache = new RecordCache(context.budget, isDurable, () => this.onRecordsChanged());
    this.blocks = new BlockStore(this, ids, context, (block, freed) => this.onRepacked(block, freed));
    this.unflushedLimit = Math.min(MOST_UNFLUSHED_BYTES, context.budget.limit / 8);
    this.readLimit = Math.max(context.budget.limit / 2, LEAST_READ_LIMIT);
    this.sweeping = new Task(guarded(context, () => this.sweep()));
    context.budget.join(this);
  }

  protected abstract get database(): Disk;
  /** Unflushed messages have been added: the first since the last packing, or enough to pass the limit. */
  protected abstract onUnflushed(isOverLimit: boolean): void;
  protected abstract onCold(blocks: StoredRecord[]): void;
  protected abstract onRecordsChanged(): void;
  /** The database holds a larger version of this block. */
  protected abstract onRepacked(block: Block, freedBytes: number): void;
  abstract noteChanged(track: Track): void;
  abstract packAll(): void;
  abstract shed(bytes: number): void;

  get memoryUsed(): number {
    return this.unflushedBytes + this.cache.bytes;
  }

  get hasUnflushed(): boolean {
    return this.unflushedTracks.some((track) => track.firstUnflushed < track.tail);
  }

  get hasOldUnflushed(): boolean {
    return this.unflushedTracks.some((track) => track.firstUnflushed < track.oldBelow);
  }

  get budgetLimit(): number {
    return this.context.budget.limit;
  }

  createTrack(id: number): Track {
    const track = new Track(id, this, emptySummary());
    this.tracks.add(track);
    return track;
  }

  storedTracks(): Track[] {
    return [...this.tracks];
  }

  /** The definitions that were there at the start. They are given once. */
  takeDefinitions<T>(): T[] {
    return this.recoveredDefinitions.splice(0) as T[];
  }

  openIndex(trackId: number, openPage: number): TrackIndex {
    return new TrackIndex(trackId, openPage, this, this.blocks);
  }

  noteUnflushed(track: Track, message: Message): void {
    let cost = UNFLUSHED_OVERHEAD;
    if (message.chunk !== this.lastRead) {
      this.lastRead = message.chunk;
      cost += message.chunk.bytes.length;
    }
    this.unflushedBytes += cost;
    this.newUnflushedBytes += cost;
    this.context.budget.charge(cost);
    if (this.newUnflushedBytes > this.unflushedLimit) this.onUnflushed(true);
    if (track.isListedUnflushed) return;
    this.relist(track);
    this.onUnflushed(false);
  }

  notePurged(track: Track): void {
    this.noteChanged(track);
    if (!track.hasUnswept) return;
    this.purgedTracks.add(track);
    this.context.scheduler.schedule(this.sweeping);
  }

  /** Gives nothing if the next commit holds every purge so far, else a promise of that. */
  whenPurged(): Promise<void> | undefined {
    if (![...this.purgedTracks].some((track) => track.purgedSets)) return undefined;
    return new Promise((resolve) => this.afterSweep.push(resolve));
  }

  readSync(key: Buffer): Buffer {
    try {
      this.blockingReads++;
      const value = this.database.readSync(key);
      this.bytesRead += value.length;
      return expandedSync(key, value);
    } catch (error) {
      this.context.onFailure(error);
      throw error;
    }
  }

  async read(keys: Buffer[], areClose: boolean): Promise<Buffer[] | undefined> {
    try {
      const values = await this.database.read(keys, areClose);
      for (const value of values) this.bytesRead += value.length;
      await expandBlocks(keys, values);
      if (this.cache.bytes > this.readLimit) this.context.scheduler.schedule(this.trimming);
      return this.isStopped ? undefined : values;
    } catch (error) {
      if (!this.isStopped) this.context.onFailure(error);
      return undefined;
    }
  }

  protected adoptTracks(recovered: readonly Track[]): void {
    for (const track of recovered) {
      this.tracks.add(track);
      if (track.purged.length > 0) this.notePurged(track);
    }
  }

  /** Packs each track's unflushed messages below the position that `endOf` gives, and returns those tracks. */
  protected packUnflushed(endOf: (track: Track) => number): Track[] {
    const tracks = this.takeUnflushedTracks();
    // Track by track, so that a queue's messages lie together and draining it reads little else.
    const packer = new BlockPacker(this.blocks);
    for (const track of tracks) {
      packer.beginTrack(this.isCold(track), track);
      track.pack(endOf(track), packer);
      this.relist(track);
    }
    this.onCold(packer.finish());
    return tracks;
  }

  protected markUnflushedAsOld(): void {
    for (const track of this.takeUnflushedTracks()) {
      track.oldBelow = track.tail;
      this.relist(track);
    }
  }

  protected areUnflushedNewerThan(time: number): boolean {
    return this.unflushedTracks.every((track) =>
      track.unflushed().every(({ enqueuedAt }) => !track.isSideTrack && enqueuedAt > time),
    );
  }

  protected releaseUnflushed(bytes: number): void {
    this.unflushedBytes -= bytes;
    this.context.budget.release(bytes);
  }

  /** Ends background work. */
  protected stop(): void {
    this.isStopped = true;
    this.blocks.stop();
    this.purgedTracks.clear();
    this.context.budget.leave(this);
  }

  protected releaseMemory(): void {
    this.cache.clear();
    this.releaseUnflushed(this.unflushedBytes);
  }

  /** Caching the end of a backlog would only push out its start, and leave each block to a full garbage collection. */
  private isCold(track: Track): boolean {
    const { isFollowed } = track;
    const isIdle = !track.wasTakenFrom;
    track.wasTakenFrom = track.isFollowed = false;
    if (isFollowed) return false;
    // What is written in any case gains less from the cache.
    const room = this.isDurable ? this.budgetLimit / 4 : this.budgetLimit;
    return this.storedBytes > room && (isIdle || track.readyBytes > this.budgetLimit / 2);
  }

  private takeUnflushedTracks(): Track[] {
    this.lastRead = undefined;
    return this.unflushedTracks.splice(0);
  }

  private relist(track: Track): void {
    track.isListedUnflushed = track.firstUnflushed < track.tail;
    if (track.isListedUnflushed) this.unflushedTracks.push(track);
  }

  private sweep(): void {
    let left = SWEPT_PER_TURN;
    for (const track of this.purgedTracks) {
      left = track.sweep(left);
      if (track.hasUnswept) {
        this.context.scheduler.schedule(this.sweeping);
        return;
      }
      this.purgedTracks.delete(track);
    }
    for (const resolve of this.afterSweep.splice(0)) resolve();
  }
}
