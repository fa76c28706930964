import { Deque } from '../../base/deque.js';
import type { Content } from '../../message/content.js';
import { type Message, NO_TTL } from '../../message/message.js';
import type { MessageEditor } from '../../message/message-editor.js';
import type { BlockPacker } from '../bodies/block-packer.js';
import { STORAGE_OVERHEAD } from '../index/page.js';
import { PositionSet } from './position-set.js';
import { ReadAhead } from './read-ahead.js';
import type { TrackIndex } from '../index/track-index.js';
import { type Dues, NO_PAGE, type PositionRange, type TrackSummary } from '../index/track-summary.js';

const MOST_PURGED_AT_ONCE = 2048;

/** What a track needs from its store. */
export interface TrackHost {
  readonly budgetLimit: number;
  readonly isDurable: boolean;
  readonly memoryUsed: number;
  /** The total of its tracks, which they keep up to date. */
  storedBytes: number;
  openIndex(trackId: number, openPage: number): TrackIndex;
  noteUnflushed(track: Track, message: Message): void;
  noteChanged(track: Track): void;
  notePurged(track: Track): void;
  packAll(): void;
}

/**
 * A first-in, first-out run of messages, each at a position that it keeps until it is settled.
 *
 * A new message is unflushed: the track holds the object itself, and most are settled before anything
 * else happens to them. The store later packs what is left into blocks and pages, which can leave
 * memory. Being taken is not stored: a live position below the cursor is out with a consumer,
 * unless it has been put back, or was passed over to take a later one.
 */
export class Track {
  /** Messages that are not settled, and the size of their bodies. */
  count: number;
  bytes: number;
  readyCount: number;
  readyBytes: number;
  tail: number;
  lastOrder: number;
  readonly purged: PositionRange[];
  /** Purged too, but only settling them says so on disk. */
  purgedSets: PositionSet[] | undefined = undefined;
  /** Stored for whoever indexes its messages by time. */
  dues: Dues | undefined;
  /** Lower positions may have been delivered before this start. */
  redeliverBelow: number;
  /** No position from here on has been delivered. */
  deliveredBelow: number;
  storedBytes = 0;

  /** For a stream: its summary stays while it is empty, so that no position is used twice. */
  keepsPositions = false;
  /** A reader is near its end, and will want the next messages at once. */
  isFollowed = false;
  /** How its blocks are compressed. */
  codec = 0;
  /** Its messages get blocks of their own, since shared ones would soon have to be thinned. */
  outlivesOthers = false;

  /** Bookkeeping of the store. */
  isListedUnflushed = false;
  isListedChanged = false;
  hasStoredSummary = false;
  isRetired = false;
  wasTakenFrom = false;
  oldBelow = 0;

  private cursor: number;
  /** The ready positions below the cursor. */
  private readyBelowCursor: PositionSet | undefined;
  /** The message objects from `attachedFrom` on, with holes where settled. */
  private readonly attached = new Deque<Message | undefined>();
  private attachedFrom: number;
  private packedUpTo: number;
  private openedIndex: TrackIndex | undefined;
  private readAhead: ReadAhead | undefined;

  constructor(
    readonly id: number,
    private readonly host: TrackHost,
    summary: TrackSummary,
  ) {
    this.count = this.readyCount = summary.count;
    this.bytes = this.readyBytes = summary.bytes;
    this.tail = this.attachedFrom = this.packedUpTo = summary.tail;
    this.lastOrder = summary.lastOrder;
    this.purged = summary.purged;
    this.addStored(summary.storedBytes);
    this.cursor = summary.cursor;
    this.redeliverBelow = this.deliveredBelow = summary.redeliverBelow;
    this.dues = summary.dues;
    if (summary.openPage !== NO_PAGE) this.openedIndex = host.openIndex(id, summary.openPage);
  }

  /** The position of the first ready message, if `readyCount` is not zero. */
  get head(): number {
    return this.readyBelowCursor ? this.readyBelowCursor.smallest : this.cursor;
  }

  get isDurable(): boolean {
    return this.host.isDurable;
  }

  /** Its messages were moved or made by the broker, and their times need not be those of their arrival. */
  get isSideTrack(): boolean {
    return this.id < 0;
  }

  get hasUnswept(): boolean {
    return this.purged.length > 0 || this.purgedSets !== undefined;
  }

  /** An estimate: blocks are shared, so the store's memory is divided by what each track stores. */
  get memoryShare(): number {
    return this.storedBytes && (this.host.memoryUsed * this.storedBytes) / this.host.storedBytes;
  }

  /** No message below this position is unflushed. */
  get firstUnflushed(): number {
    return Math.max(this.packedUpTo, this.attachedFrom);
  }

  get index(): TrackIndex {
    this.openedIndex ??= this.host.openIndex(this.id, NO_PAGE);
    return this.openedIndex;
  }

  append(message: Message): void {
    const size = message.bodySize;
    this.attached.push(message);
    this.tail++;
    this.count++;
    this.readyCount++;
    this.bytes += size;
    this.readyBytes += size;
    if (message.order > this.lastOrder) this.lastOrder = message.order;
    this.addStored(message.size + STORAGE_OVERHEAD);
    this.host.noteUnflushed(this, message);
  }

  /** Takes a message out of the ready ones, and returns its position. */
  take(position = this.head): number {
    if (position === this.cursor) this.cursor++;
    else this.takeOutOfOrder(position);
    this.wasTakenFrom = true;
    this.readyCount--;
    this.readyBytes -= this.bodySize(position);
    return position;
  }

  putBack(position: number): void {
    this.restore(position);
    this.readyCount++;
    this.readyBytes += this.bodySize(position);
  }

  /** For recovery: a position below the cursor that the summary already counts as ready. */
  restore(position: number): void {
    this.readyBelowCursor ??= new PositionSet();
    this.readyBelowCursor.add(position);
  }

  /** Removes a taken message for good. */
  settle(position: number, isAcknowledged: boolean): void {
    const message = this.attachedAt(position);
    this.count--;
    if (message) this.settleAttached(message, position, isAcknowledged);
    else this.settleDetached(position);
    if (position < this.packedUpTo) this.releaseRow(position);
    // What was not acked may go on as another message, which no commit may then leave out.
    else if (this.isRetired || !isAcknowledged) this.host.noteChanged(this);
  }

  /** Removes the ready messages. The packed ones are gone at once, and released in the background. */
  purge(): void {
    if (this.readyBelowCursor && this.readyBelowCursor.size > MOST_PURGED_AT_ONCE) {
      this.purgedSets = [...(this.purgedSets ?? []), this.skipTo(this.tail)];
      this.readyBelowCursor = undefined;
      this.readyCount = this.readyBytes = 0;
    }
    while (this.readyBelowCursor) this.settle(this.take(), false);
    const packed = { from: this.cursor, to: Math.max(this.cursor, this.packedUpTo) };
    this.cursor = packed.to;
    while (this.cursor < this.tail) this.settle(this.take(), false);

    this.count -= this.readyCount;
    this.bytes -= this.readyBytes;
    this.readyCount = this.readyBytes = 0;
    if (packed.to > packed.from) this.purged.push(packed);
    this.host.notePurged(this);
  }

  /** The queue is gone. The track follows once the messages that are out with consumers are settled. */
  retire(): void {
    this.isRetired = true;
    this.purge();
  }

  /** Releases up to `limit` purged positions, and returns how many of the limit are left. */
  sweep(limit: number): number {
    let left = limit;
    for (let range = this.purged[0]; range && left > 0; range = this.purged[0]) {
      for (; range.from < range.to && left > 0; left--) {
        this.removeStored(this.index.pageAt(range.from).size(range.from));
        this.releaseRow(range.from++);
      }
      if (range.from === range.to) this.purged.shift();
    }
    for (let set = this.purgedSets?.[0]; set && left > 0; set = this.purgedSets?.[0], left--) {
      this.settle(set.smallest, false);
      set.delete(set.smallest);
      if (set.size === 0) this.purgedSets?.shift();
    }
    if (this.purgedSets?.length === 0) this.purgedSets = undefined;
    return left;
  }

  isReady(position: number): boolean {
    return position >= this.cursor ? position < this.tail : this.readyBelowCursor?.has(position) === true;
  }

  /** The first ready position from `from` on. There is none if that is not below `tail`. */
  nextReady(from: number): number {
    return from >= this.cursor ? from : Math.min(this.readyBelowCursor?.firstFrom(from) ?? this.cursor, this.cursor);
  }

  /** The first ready position that passes, or `tail`, by bisection: all after one that passes must pass. */
  firstWhere(passes: (position: number) => boolean): number {
    let low = this.head;
    for (let high = this.tail; low < high; ) {
      const middle = Math.floor((low + high) / 2);
      const position = this.nextReady(middle);
      if (position >= high || passes(position)) high = middle;
      else low = position + 1;
    }
    return this.nextReady(low);
  }

  /** For a ready position. It is exact while deliveries are from the head. */
  wasDelivered(position: number): boolean {
    return position < this.deliveredBelow;
  }

  noteDelivered(position: number): void {
    if (position >= this.deliveredBelow) this.deliveredBelow = position + 1;
  }

  enqueuedAt(position: number): number {
    return this.attachedAt(position)?.enqueuedAt ?? this.index.pageAt(position).enqueuedAt(position);
  }

  order(position: number): number {
    return this.attachedAt(position)?.order ?? this.index.pageAt(position).order(position);
  }

  bodySize(position: number): number {
    return this.attachedAt(position)?.bodySize ?? this.index.pageAt(position).bodySize(position);
  }

  ttl(position: number): number {
    return this.attachedAt(position)?.ttl ?? this.index.pageAt(position).ttl(position);
  }

  /** When the message expires, under the lower of its own TTL and `queueTtl`. */
  expiresAt(position: number, queueTtl: number): number {
    const message = this.attachedAt(position);
    if (message) return expiryTime(message.enqueuedAt, message.ttl, queueTtl);
    const page = this.index.pageAt(position);
    return expiryTime(page.enqueuedAt(position), page.ttl(position), queueTtl);
  }

  /** What `setReturns` last gave the message, or what it came with. */
  returns(position: number): number {
    if (position < this.packedUpTo) return this.index.pageAt(position).returns(position);
    return (this.attachedAt(position) as Message).returns;
  }

  setReturns(position: number, returns: number): void {
    if (position >= this.packedUpTo) this.host.packAll();
    this.index.setReturns(position, returns);
  }

  /** Reads the disk if it has to. Consumers go through `load`, so that they never block the broker. */
  content(position: number): Content {
    return this.attachedAt(position) ?? this.index.content(position);
  }

  /** The message with all that its row says, to be appended to another track. */
  copyOut(position: number, editor: MessageEditor): Message {
    const message = editor.clone(this.content(position));
    message.order = this.order(position);
    message.enqueuedAt = this.enqueuedAt(position);
    message.ttl = this.ttl(position);
    message.returns = this.returns(position);
    return message;
  }

  /**
   * Gives nothing if a ready message's content is in memory, else a promise of its arrival.
   * @param readsOn whether the ready messages after it are wanted next; by default, if it is the head
   */
  load(position: number, readsOn?: boolean): Promise<void> | undefined {
    return position >= this.attachedFrom ? undefined : this.loadPacked(position, readsOn);
  }

  private loadPacked(position: number, readsOn = position === this.head): Promise<void> | undefined {
    if (readsOn) this.readAhead ??= this.newReadAhead();
    return this.loadFor(position, readsOn ? this.readAhead : undefined);
  }

  /** The same, for one of several readers. */
  loadFor(position: number, readAhead: ReadAhead | undefined): Promise<void> | undefined {
    if (position >= this.attachedFrom) return undefined;
    const { index } = this;
    const blockId = index.pageAt(position).block(position);
    readAhead?.advance(position, blockId, this.attachedFrom);
    return index.blocks.isResident(blockId) ? undefined : index.blocks.load(blockId);
  }

  /** @param tracks how many its reader reads by turns, which share one window */
  newReadAhead(tracks = 1): ReadAhead {
    return new ReadAhead(this, this.host.budgetLimit / tracks);
  }

  /** Packs the unflushed messages below `end`. They stay attached until `detach`. */
  pack(end: number, packer: BlockPacker): void {
    for (let position = this.firstUnflushed; position < end; position++) {
      const message = this.attachedAt(position);
      if (!message) continue;
      this.index.append(position, message, packer, end - position);
      this.host.noteChanged(this);
    }
    this.packedUpTo = Math.max(this.packedUpTo, end);
  }

  /** Lets go of the message objects below `end`, which are packed. */
  detach(end: number): void {
    for (; this.attachedFrom < end; this.attachedFrom++) this.attached.shift();
  }

  unflushed(): Message[] {
    const messages: Message[] = [];
    for (let position = this.firstUnflushed; position < this.tail; position++) {
      const message = this.attachedAt(position);
      if (message) messages.push(message);
    }
    return messages;
  }

  /** Of the track without its unflushed messages. */
  summary(): TrackSummary {
    const { firstUnflushed: tail, lastOrder, purged, dues } = this;
    let { count, bytes, storedBytes } = this;
    for (const message of this.unflushed()) {
      count--;
      bytes -= message.bodySize;
      storedBytes -= message.size + STORAGE_OVERHEAD;
    }
    const cursor = Math.min(this.cursor, tail);
    const openPage = this.openedIndex?.openPage ?? NO_PAGE;
    const redeliverBelow = Math.min(this.deliveredBelow, tail);
    return { cursor, tail, redeliverBelow, openPage, count, bytes, storedBytes, lastOrder, purged, dues };
  }

  private takeOutOfOrder(position: number): void {
    if (position > this.cursor) this.skipTo(position + 1);
    this.readyBelowCursor?.delete(position);
    if (this.readyBelowCursor?.size === 0) this.readyBelowCursor = undefined;
  }

  private skipTo(end: number): PositionSet {
    this.readyBelowCursor ??= new PositionSet();
    this.readyBelowCursor.addRange(this.cursor, end);
    this.cursor = end;
    return this.readyBelowCursor;
  }

  private addStored(bytes: number): void {
    this.storedBytes += bytes;
    this.host.storedBytes += bytes;
  }

  private removeStored(size: number): void {
    this.addStored(-size - STORAGE_OVERHEAD);
  }

  private attachedAt(position: number): Message | undefined {
    return position >= this.attachedFrom ? this.attached.at(position - this.attachedFrom) : undefined;
  }

  private settleDetached(position: number): void {
    const page = this.index.pageAt(position);
    this.bytes -= page.bodySize(position);
    this.removeStored(page.size(position));
  }

  private settleAttached(message: Message, position: number, isAcknowledged: boolean): void {
    const { attached } = this;
    this.bytes -= message.bodySize;
    this.removeStored(message.size);
    if (isAcknowledged) message.receipt?.acknowledged();
    attached.set(position - this.attachedFrom, undefined);
    for (; attached.length > 0 && attached.first() === undefined; this.attachedFrom++) attached.shift();
  }

  private releaseRow(position: number): void {
    this.index.release(position);
    this.host.noteChanged(this);
  }
}

function expiryTime(enqueuedAt: number, ownTtl: number, queueTtl: number): number {
  return enqueuedAt + (ownTtl === NO_TTL ? queueTtl : Math.min(ownTtl, queueTtl));
}
