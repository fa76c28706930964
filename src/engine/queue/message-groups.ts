import type { QueueSettings } from '../../arguments/queue-settings.js';
import { Deque } from '../../base/deque.js';
import { headerKey, shortened } from '../../message/keys.js';
import { Literal } from '../../message/literal.js';
import { LinkedList, LinkedLists } from '../../storage/scratch/linked-lists.js';
import type { Scratch } from '../../storage/scratch/scratch.js';
import type { Track } from '../../storage/tracks/track.js';
import type { Timetable } from '../timing/timetable.js';
import type { ReadyMessages } from './ready-messages.js';

/** More ready tracks than a queue can have. A reference is a position times this, plus a track's index. */
const TRACKS = 1024;
const NONE = -1;
/** A busy group takes memory. At this many, further groups wait for one to finish. */
const MOST_BUSY_GROUPS = 2 ** 17;

/** The scanned messages that have one key, in order. */
class Group extends LinkedList {
  /** The group's next message, if it is not in the list: a requeued one, or the only one. */
  front = NONE;
  /** Its messages that are out with a consumer, or wait for a retry. */
  blockers = 0;
  isListed = false;

  /** @param key nothing for the messages without the header, which block no other */
  constructor(readonly key: string | undefined) {
    super();
  }
}

interface GroupedQueue {
  readonly settings: Pick<QueueSettings, 'maxPriority'>;
  readonly ready: Pick<ReadyMessages, 'tracks' | 'rankOf'>;
  readonly retries: { readonly timetable: Pick<Timetable, 'buckets'> } | undefined;
  readonly dispatcher: { schedule(): void };
}

/**
 * Chooses deliveries so that each group has one message out at a time. It reads ahead in the queue
 * only as far as it must, and lines up what it passes by group. Those messages stay ready where they
 * are, so they expire, overflow and survive a crash like any others, and nothing here is stored.
 */
export class MessageGroups {
  /** The position of the next delivery, in the track that `next` gave. */
  position = 0;

  private readonly header: Literal;
  private readonly lines: LinkedLists;
  private readonly busy = new Map<string, Group>();
  /** The messages without the header, by rank. */
  private readonly ungrouped = new Map<number, Group>();
  /** Groups that may have a message to give, in turn: by the rank of that message, highest first. */
  private free: { rank: number; groups: Deque<Group> }[] = [];
  private readonly out = new Map<Track, Map<number, Group>>();
  /** How far each ready track, and each bucket of retries, has been scanned. */
  private readonly scanned = new Map<Track, number>();
  /** Retries come before the rest of their groups, so nothing is chosen until all are scanned. */
  private hasNewRetries = true;
  private isStale = false;

  constructor(
    readonly headerName: string,
    private readonly queue: GroupedQueue,
    scratch: Scratch,
  ) {
    this.header = Literal.short(headerName);
    this.lines = new LinkedLists(scratch);
    for (const track of queue.ready.tracks) track.redeliverBelow = track.deliveredBelow;
  }

  /** Groups with a message out, waiting for a retry, or lined up. */
  get count(): number {
    return this.busy.size;
  }

  /** The track of the next delivery, if one is known. If not, `advance` may find one. */
  next(hiddenFrom: number | undefined): Track | undefined {
    const group = this.inTurn(hiddenFrom)?.first();
    if (!group || group.blockers > 0 || this.hasNewRetries || this.isStale) return undefined;
    const reference = this.firstOf(group);
    this.position = Math.floor(reference / TRACKS);
    return this.readyTrackOf(reference);
  }

  /** One step in the search, while `next` has nothing. Gives false if there is no more to try, or a read to wait for. */
  advance(hiddenFrom: number | undefined): boolean | Promise<void> {
    if (this.isStale) this.startOver();
    if (this.hasNewRetries) return this.scanRetries();
    const group = this.inTurn(hiddenFrom)?.first();
    if (group) {
      // Its message has expired, or was dropped or moved.
      if (group.blockers === 0) this.shift(group);
      this.endTurn();
      return true;
    }
    const track = this.nextToScan(hiddenFrom);
    return track ? this.scan(track, false) : false;
  }

  /** What `next` gave is being delivered. */
  taken(track: Track, position: number): void {
    const group = this.highestFree()?.groups.first() as Group;
    this.shift(group);
    if (group.key !== undefined) group.blockers++;
    const positions = this.out.get(track);
    if (positions) positions.set(position, group);
    else this.out.set(track, new Map([[position, group]]));
    this.endTurn();
  }

  /** A taken message has left its track. */
  settled(track: Track, position: number): void {
    const group = this.takeOut(track, position);
    if (group) this.unblock(group);
  }

  putBack(track: Track, position: number): void {
    const group = this.takeOut(track, position);
    if (!group || (group.key !== undefined && group.front !== NONE)) this.isStale = true;
    if (!group) return;
    this.lineUp(group, this.referenceTo(track, position), true);
    this.unblock(group);
  }

  noteRetries(): void {
    this.hasNewRetries = true;
  }

  retryEnded(bucket: Track, position: number): void {
    if (this.isStale || position >= (this.scanned.get(bucket) ?? 0)) return;
    const key = this.keyAt(bucket, position);
    if (key !== undefined) this.unblock(this.groupOf(key, bucket));
  }

  /** Forgets all but the messages that are out. */
  startOver(): void {
    this.lines.clear();
    this.busy.clear();
    this.scanned.clear();
    this.ungrouped.clear();
    this.free = [];
    this.hasNewRetries = true;
    this.isStale = false;
    for (const [track, positions] of this.out) {
      for (const [position, { key }] of positions) {
        const group = this.groupOf(key, track);
        if (key !== undefined) group.blockers++;
        positions.set(position, group);
      }
    }
  }

  private highestFree() {
    return this.free.find(({ groups }) => groups.length > 0);
  }

  /** The groups whose turn it is, unless a message of higher priority has not been scanned. */
  private inTurn(hiddenFrom: number | undefined): Deque<Group> | undefined {
    const free = this.highestFree();
    const unscanned = free && this.queue.settings.maxPriority > 0 ? this.nextToScan(hiddenFrom) : undefined;
    return free && unscanned && this.queue.ready.rankOf(unscanned) > free.rank ? undefined : free?.groups;
  }

  private scanRetries(): boolean | Promise<void> {
    const hasMore = (track: Track): boolean => this.unscannedIn(track) < track.tail;
    const bucket = this.queue.retries?.timetable.buckets.all.find(hasMore);
    const track = bucket ?? this.queue.ready.tracks.find((ready) => ready.isSideTrack && hasMore(ready));
    if (track) return this.scan(track, track === bucket);
    this.hasNewRetries = false;
    return true;
  }

  private nextToScan(hiddenFrom = Number.POSITIVE_INFINITY): Track | undefined {
    if (this.busy.size >= MOST_BUSY_GROUPS) return undefined;
    let best: Track | undefined;
    let bestOrder = 0;
    for (const track of this.queue.ready.tracks) {
      const position = this.unscannedIn(track);
      const order = position < track.tail ? track.order(position) : hiddenFrom;
      if (order >= hiddenFrom) continue;
      if (best && (this.queue.ready.rankOf(track) - this.queue.ready.rankOf(best) || bestOrder - order) < 0)
        continue;
      best = track;
      bestOrder = order;
    }
    return best;
  }

  private scan(track: Track, isBucket: boolean): true | Promise<void> {
    const position = this.unscannedIn(track);
    const loading = track.load(position, true);
    if (loading) return loading;
    this.scanned.set(track, position + 1);
    const key = this.keyAt(track, position);
    if (!isBucket)
      this.lineUp(this.groupOf(key, track), this.referenceTo(track, position), track.isSideTrack);
    else if (key !== undefined) this.groupOf(key, track).blockers++;
    return true;
  }

  private lineUp(group: Group, reference: number, goesFirst: boolean): void {
    const isFirst = group.front === NONE && (goesFirst || (group.isEmpty && group.blockers === 0));
    // Drops references to messages that have expired or overflowed, or a stuck group's line would grow without end.
    for (let left = 2; left > 0 && !group.isEmpty && !this.readyTrackOf(this.lines.peek(group)); left--)
      this.lines.shift(group);
    if (isFirst) group.front = reference;
    else this.lines.push(group, reference);
    this.review(group);
  }

  private firstOf(group: Group): number {
    return group.front === NONE && !group.isEmpty ? this.lines.peek(group) : group.front;
  }

  private readyTrackOf(reference: number): Track | undefined {
    const track = this.queue.ready.tracks[reference % TRACKS];
    return track?.isReady(Math.floor(reference / TRACKS)) ? track : undefined;
  }

  private shift(group: Group): void {
    if (group.front !== NONE) group.front = NONE;
    else if (!group.isEmpty) this.lines.shift(group);
  }

  private endTurn(): void {
    const group = this.highestFree()?.groups.shift() as Group;
    group.isListed = false;
    this.review(group);
  }

  private unblock(group: Group): void {
    if (group.key !== undefined) group.blockers--;
    this.review(group);
    this.queue.dispatcher.schedule();
  }

  /** Gives a group that nothing blocks a turn, or forgets it if it has no message. */
  private review(group: Group): void {
    if (group.blockers > 0 || group.isListed) return;
    const reference = this.firstOf(group);
    const track = reference === NONE ? undefined : this.queue.ready.tracks[reference % TRACKS];
    group.isListed = track !== undefined;
    if (track) this.freeAt(this.queue.ready.rankOf(track)).push(group);
    else if (group.key !== undefined) this.busy.delete(group.key);
  }

  private freeAt(rank: number): Deque<Group> {
    const found = this.free.find((each) => each.rank === rank);
    if (found) return found.groups;
    const groups = new Deque<Group>();
    this.free = [...this.free, { rank, groups }].sort((a, b) => b.rank - a.rank);
    return groups;
  }

  private takeOut(track: Track, position: number): Group | undefined {
    const positions = this.out.get(track);
    const group = positions?.get(position);
    positions?.delete(position);
    return group;
  }

  private groupOf(key: string | undefined, track: Track): Group {
    const known = key === undefined ? this.ungrouped.get(this.queue.ready.rankOf(track)) : this.busy.get(key);
    if (known) return known;
    const group = new Group(key);
    if (key === undefined) this.ungrouped.set(this.queue.ready.rankOf(track), group);
    else this.busy.set(key, group);
    return group;
  }

  private keyAt(track: Track, position: number): string | undefined {
    return shortened(headerKey(track.content(position), this.header));
  }

  private unscannedIn(track: Track): number {
    return track.nextReady(this.scanned.get(track) ?? 0);
  }

  private referenceTo(track: Track, position: number): number {
    return position * TRACKS + this.queue.ready.tracks.indexOf(track);
  }
}
