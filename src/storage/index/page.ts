import { Chunk } from '../../base/chunk.js';
import type { Message } from '../../message/message.js';
import type { RecordCache } from '../cache/record-cache.js';
import { StoredRecord } from '../cache/stored-record.js';
import { CHECKSUM_SIZE } from '../level/checksum.js';

export const ROWS_PER_PAGE = 256;
/** What a message's row and its place in a block add to its size. */
export const STORAGE_OVERHEAD = 64;

const FIRST_ROW_AT = CHECKSUM_SIZE;
/** One bit per row, set until it is settled. Kept together, so that settling changes few bytes. */
const LIVE_BITS_AT = FIRST_ROW_AT + 1;
const ROWS_AT = LIVE_BITS_AT + ROWS_PER_PAGE / 8;

const ORDER = 0;
const ENQUEUED_AT = 8;
const TTL = 16;
const BLOCK = 24;
const BODY_SIZE = 32;
const SIZE = 36;
const RETURNS = 40;
const SLOT = 44;
const ROW_SIZE = 46;

export function pageNumberAt(position: number): number {
  return Math.floor(position / ROWS_PER_PAGE);
}

function rowOf(position: number): number {
  return position & (ROWS_PER_PAGE - 1);
}

/** The rows of 256 consecutive positions of a track. A row has a message's times, sizes, block and slot. */
export class Page extends StoredRecord {
  liveCount = 0;
  /** Rows before this one were settled before the page was made, and take no room. */
  private readonly firstRow: number;

  constructor(id: number, chunk: Chunk, length?: number) {
    super(id, chunk, length);
    this.firstRow = chunk.view.getUint8(FIRST_ROW_AT);
    for (let row = this.firstRow; row < ROWS_PER_PAGE; row++) if (this.isLive(row)) this.liveCount++;
  }

  static startingAt(position: number, expectedRows: number): Page {
    const rows = Math.min(expectedRows, ROWS_PER_PAGE - rowOf(position));
    const chunk = new Chunk(Buffer.alloc(ROWS_AT + rows * ROW_SIZE));
    chunk.view.setUint8(FIRST_ROW_AT, rowOf(position));
    return new Page(pageNumberAt(position), chunk, ROWS_AT);
  }

  isLive(position: number): boolean {
    return (this.chunk.view.getUint8(liveByteAt(position)) & liveBit(position)) !== 0;
  }

  /** False for a live position only in a damaged page. */
  hasRow(position: number): boolean {
    return rowOf(position) >= this.firstRow && this.rowAt(position) + ROW_SIZE <= this.length;
  }

  order(position: number): number {
    return this.chunk.view.getFloat64(this.rowAt(position) + ORDER, true);
  }

  enqueuedAt(position: number): number {
    return this.chunk.view.getFloat64(this.rowAt(position) + ENQUEUED_AT, true);
  }

  ttl(position: number): number {
    return this.chunk.view.getFloat64(this.rowAt(position) + TTL, true);
  }

  block(position: number): number {
    return this.chunk.view.getFloat64(this.rowAt(position) + BLOCK, true);
  }

  slot(position: number): number {
    return this.chunk.view.getUint16(this.rowAt(position) + SLOT, true);
  }

  bodySize(position: number): number {
    return this.chunk.view.getUint32(this.rowAt(position) + BODY_SIZE, true);
  }

  size(position: number): number {
    return this.chunk.view.getUint32(this.rowAt(position) + SIZE, true);
  }

  returns(position: number): number {
    return this.chunk.view.getUint32(this.rowAt(position) + RETURNS, true);
  }

  /** Positions come in rising order. */
  append(position: number, message: Message, blockId: number, cache: RecordCache): void {
    const at = this.rowAt(position);
    this.length = at + ROW_SIZE;
    if (this.length > this.chunk.bytes.length) this.grow(cache);
    const { view } = this.chunk;
    view.setFloat64(at + ORDER, message.order, true);
    view.setFloat64(at + ENQUEUED_AT, message.enqueuedAt, true);
    view.setFloat64(at + TTL, message.ttl, true);
    view.setFloat64(at + BLOCK, blockId, true);
    view.setUint32(at + BODY_SIZE, message.bodySize, true);
    view.setUint32(at + SIZE, message.size, true);
    view.setUint32(at + RETURNS, message.returns, true);
    view.setUint16(at + SLOT, message.packedSlot, true);
    cache.markChanged(this, at, this.length);
    this.flipLiveBit(position, cache);
    this.liveCount++;
  }

  setReturns(position: number, returns: number, cache: RecordCache): void {
    const at = this.rowAt(position) + RETURNS;
    this.chunk.view.setUint32(at, returns, true);
    cache.markChanged(this, at, at + 4);
  }

  settle(position: number, cache: Pick<RecordCache, 'markChanged'>): void {
    this.flipLiveBit(position, cache);
    this.liveCount--;
  }

  private flipLiveBit(position: number, cache: Pick<RecordCache, 'markChanged'>): void {
    const at = liveByteAt(position);
    this.chunk.view.setUint8(at, this.chunk.view.getUint8(at) ^ liveBit(position));
    cache.markChanged(this, at, at + 1);
  }

  private rowAt(position: number): number {
    return ROWS_AT + (rowOf(position) - this.firstRow) * ROW_SIZE;
  }

  private grow(cache: RecordCache): void {
    const larger = Buffer.alloc(Math.min(this.length * 2, this.rowAt(ROWS_PER_PAGE - 1) + ROW_SIZE));
    larger.set(this.chunk.bytes);
    this.chunk = new Chunk(larger);
    cache.markGrown(this);
  }
}

function liveByteAt(position: number): number {
  return LIVE_BITS_AT + (rowOf(position) >> 3);
}

function liveBit(position: number): number {
  return 1 << (position & 7);
}
