import { Chunk } from '../../base/chunk.js';
import type { RecordCache } from '../cache/record-cache.js';
import { StoredRecord } from '../cache/stored-record.js';
import { CHECKSUM_SIZE } from '../level/checksum.js';

/** The number of references to the slot, then the bytes that it takes in the block. */
const SLOT_SIZE = 8;
const SMALLEST_WORTH_REPACKING = 4096;
const SPARSE_SHARE = 1 / 4;

/** The reference count of each slot of a block. It is a record of its own, so that an ack reads no body. */
export class BlockUsage extends StoredRecord {
  storedBytes = 0;
  liveBytes = 0;

  constructor(id: number, chunk: Chunk) {
    super(id, chunk);
    for (let slot = 0; slot < this.slotCount; slot++) {
      this.storedBytes += this.sizeOf(slot);
      if (this.isLive(slot)) this.liveBytes += this.sizeOf(slot);
    }
  }

  static create(id: number, references: readonly number[], sizes: readonly number[]): BlockUsage {
    const chunk = Chunk.allocate(slotAt(sizes.length));
    chunk.view.setUint32(0, 0);
    for (let slot = 0; slot < sizes.length; slot++) {
      chunk.view.setUint32(slotAt(slot), references[slot] as number, true);
      chunk.view.setUint32(slotAt(slot) + 4, sizes[slot] as number, true);
    }
    return new BlockUsage(id, chunk);
  }

  get slotCount(): number {
    return (this.length - CHECKSUM_SIZE) / SLOT_SIZE;
  }

  get isSparse(): boolean {
    return this.storedBytes >= SMALLEST_WORTH_REPACKING && this.liveBytes < this.storedBytes * SPARSE_SHARE;
  }

  isLive(slot: number): boolean {
    return this.references(slot) > 0;
  }

  references(slot: number): number {
    return this.chunk.view.getUint32(slotAt(slot), true);
  }

  release(slot: number, cache: RecordCache): void {
    const at = slotAt(slot);
    const left = this.chunk.view.getUint32(at, true) - 1;
    this.chunk.view.setUint32(at, left, true);
    if (left === 0) this.liveBytes -= this.sizeOf(slot);
    cache.markChanged(this, at, at + 4);
  }

  /** Records that the block has been rewritten with its live messages only. */
  forgetDeadSlots(cache: RecordCache): void {
    for (let slot = 0; slot < this.slotCount; slot++) {
      if (!this.isLive(slot)) this.chunk.view.setUint32(slotAt(slot) + 4, 0, true);
    }
    this.storedBytes = this.liveBytes;
    cache.markChanged(this, 0, this.length);
  }

  private sizeOf(slot: number): number {
    return this.chunk.view.getUint32(slotAt(slot) + 4, true);
  }
}

function slotAt(slot: number): number {
  return CHECKSUM_SIZE + slot * SLOT_SIZE;
}
