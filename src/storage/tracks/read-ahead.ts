import { Deque } from '../../base/deque.js';
import { BLOCK_SIZE } from '../bodies/block-packer.js';
import { pageNumberAt, STORAGE_OVERHEAD } from '../index/page.js';
import type { StoredTrack } from './stored-track.js';

const LARGEST_WINDOW = 96 * BLOCK_SIZE;

interface Requested {
  /** The first position that needs the block. */
  position: number;
  size: number;
}

/**
 * Loads the blocks that a track's consumers will want next. The window grows while what it loads
 * gets used and halves when that is evicted first, so many queues draining at once share the budget.
 */
export class ReadAhead {
  private readonly requested = new Deque<Requested>();
  private requestedBytes = 0;
  private window = 0;
  private currentBlock = -1;
  private scannedUpTo = 0;
  private lastScannedBlock = -1;

  constructor(
    private readonly track: Pick<StoredTrack, 'index' | 'nextReady'>,
    private readonly budgetLimit: number,
  ) {}

  /** The reader has come to `position`. Positions from `end` on are in memory, and need no loading. */
  advance(position: number, blockId: number, end: number): void {
    if (blockId !== this.currentBlock) this.enter(position, blockId, end);
  }

  private enter(position: number, blockId: number, end: number): void {
    this.currentBlock = blockId;
    const wasEvicted = position < this.scannedUpTo && !this.track.index.blocks.isResidentOrLoading(blockId);
    if (wasEvicted) this.window /= 2;
    else this.window = Math.min(this.window + BLOCK_SIZE, LARGEST_WINDOW, this.budgetLimit / 8);

    for (
      let next = this.requested.first();
      next && next.position <= position;
      next = this.requested.first()
    ) {
      this.requestedBytes -= next.size;
      this.requested.shift();
    }
    if (this.scannedUpTo <= position) {
      this.scannedUpTo = position + 1;
      this.lastScannedBlock = blockId;
    }
    // In large steps, since each read costs a round trip to another thread.
    if (this.requestedBytes <= this.window / 2) this.scan(end);
  }

  private scan(end: number): void {
    const { pages, blocks } = this.track.index;
    const ids = new Set<number>();
    let wantedBytes = 0;
    for (; this.scannedUpTo < end; this.scannedUpTo++) {
      this.scannedUpTo = Math.min(this.track.nextReady(this.scannedUpTo), end);
      const position = this.scannedUpTo;
      if (position === end) break;
      const page = pages.get(pageNumberAt(position));
      const blockId = page.block(position);
      wantedBytes += page.size(position) + STORAGE_OVERHEAD;
      if (blockId === this.lastScannedBlock) continue;
      const size = Math.max(BLOCK_SIZE, page.bodySize(position));
      if (this.requestedBytes + size > this.window) break;
      this.lastScannedBlock = blockId;
      this.requested.push({ position, size });
      this.requestedBytes += size;
      ids.add(blockId);
    }
    blocks.loadAhead(ids, wantedBytes);
  }
}
