import type { Chunk } from '../base/chunk.js';
import { Task } from '../base/scheduler.js';
import type { Message } from '../message/message.js';
import type { Block } from './blocks/block.js';
import { BlockPacker } from './blocks/block-packer.js';
import { BlockStore } from './blocks/block-store.js';
import { expandBlocks, expandedSync } from './blocks/compression.js';
import type { LogIds } from './blocks/log-ids.js';
import type { Disk } from './level/database.js';
import type { MemoryUser } from './memory-budget.js';
import { RecordCache } from './records/record-cache.js';
import type { RecordSource } from './records/record-table.js';
import type { StoredRecord } from './records/stored-record.js';
import { guarded, type StorageContext } from './storage-context.js';
import { Track, type TrackHost } from './tracks/track.js';
import { TrackIndex } from './tracks/track-index.js';
import { emptySummary } from './tracks/track-summary.js';

/** What a loose message's object and its place in a track take beside its bytes. */
const LOOSE_OVERHEAD = 192;
const MOST_LOOSE_BYTES = 4 * 1024 * 1024;
const LEAST_READ_LIMIT = 32 * 1024 * 1024;
const SWEPT_PER_TURN = 2048;

/** Tracks, their blocks and their pages, cached over one database. Subclasses decide when to write. */
export abstract class Store implements TrackHost, RecordSource, MemoryUser {
  storedBytes = 0;
  bytesRead = 0;
  blockingReads = 0;
  readonly cache: RecordCache;
  protected readonly blocks: BlockStore;
  /** What loose messages have been charged: whole reads, since a message pins the one that it came in. */
  protected looseBytes = 0;
  /** The part of `looseBytes` that came since the last commit, or the last packing of a spill store. */
  protected newLooseBytes = 0;
  protected readonly looseLimit: number;
  protected isStopped = false;
  protected readonly tracks = new Set<Track>();
  protected recoveredDefinitions: unknown[] = [];

  private looseTracks: Track[] = [];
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
    this.blocks = new BlockStore(this, ids, context, (block, freed) => this.onThinned(block, freed));
    this.looseLimit = Math.min(MOST_LOOSE_BYTES, context.budget.limit / 8);
    this.readLimit = Math.max(context.budget.limit / 2, LEAST_READ_LIMIT);
    this.sweeping = new Task(guarded(context, () => this.sweep()));
    context.budget.join(this);
  }

  protected abstract get database(): Disk;
  /** Loose messages have been added: the first since the last packing, or enough to pass the limit. */
  protected abstract onLoose(isOverLimit: boolean): void;
  protected abstract onCold(blocks: StoredRecord[]): void;
  protected abstract onRecordsChanged(): void;
  /** The database holds a larger version of this block. */
  protected abstract onThinned(block: Block, freedBytes: number): void;
  abstract noteChanged(track: Track): void;
  abstract packAll(): void;
  abstract shed(bytes: number): void;

  get memoryUsed(): number {
    return this.looseBytes + this.cache.bytes;
  }

  get hasLoose(): boolean {
    return this.looseTracks.some((track) => track.firstLoose < track.tail);
  }

  get hasOldLoose(): boolean {
    return this.looseTracks.some((track) => track.firstLoose < track.oldBelow);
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

  noteLoose(track: Track, message: Message): void {
    let cost = LOOSE_OVERHEAD;
    if (message.chunk !== this.lastRead) {
      this.lastRead = message.chunk;
      cost += message.chunk.bytes.length;
    }
    this.looseBytes += cost;
    this.newLooseBytes += cost;
    this.context.budget.charge(cost);
    if (this.newLooseBytes > this.looseLimit) this.onLoose(true);
    if (track.isListedLoose) return;
    this.relist(track);
    this.onLoose(false);
  }

  notePurged(track: Track): void {
    this.noteChanged(track);
    if (!track.hasUnswept) return;
    this.purgedTracks.add(track);
    this.context.scheduler.schedule(this.sweeping);
  }

  /** Gives nothing if the next commit holds every purge so far, else a promise of that. */
  whenPurged(): Promise<void> | undefined {
    if (![...this.purgedTracks].some((track) => track.scattered)) return undefined;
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

  /** Packs each track's loose messages below the position that `endOf` gives, and returns those tracks. */
  protected packLoose(endOf: (track: Track) => number): Track[] {
    const tracks = this.takeLooseTracks();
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

  protected markLooseAsOld(): void {
    for (const track of this.takeLooseTracks()) {
      track.oldBelow = track.tail;
      this.relist(track);
    }
  }

  protected areLooseNewerThan(time: number): boolean {
    return this.looseTracks.every((track) =>
      track.loose().every(({ enqueuedAt }) => !track.isSideTrack && enqueuedAt > time),
    );
  }

  protected releaseLoose(bytes: number): void {
    this.looseBytes -= bytes;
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
    this.releaseLoose(this.looseBytes);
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

  private takeLooseTracks(): Track[] {
    this.lastRead = undefined;
    return this.looseTracks.splice(0);
  }

  private relist(track: Track): void {
    track.isListedLoose = track.firstLoose < track.tail;
    if (track.isListedLoose) this.looseTracks.push(track);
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
