import { Timer } from '../../base/timer.js';
import type { Content } from '../../message/content.js';
import { type RecordSource, RecordTable } from '../cache/record-table.js';
import { BYTES_PER_LOG_ID, LogKind, logKey, usageKey } from '../level/keys.js';
import type { StorageContext } from '../storage-context.js';
import { Block } from './block.js';
import { BLOCK_SIZE } from './block-packer.js';
import { BlockUsage } from './block-usage.js';
import type { LogIds } from './log-ids.js';

/** A block that consumers are draining is sparse for a moment, and will be deleted without a repack. */
const REPACK_DELAY_MS = 1000;

/** Message bodies by block and slot. Deletes a block that no row refers to, and repacks a sparse one. */
export class BlockStore {
  private readonly blocks: RecordTable<Block>;
  private readonly usages: RecordTable<BlockUsage>;
  /** The id of each sparse block with the time at which to repack it, earliest first. */
  private readonly sparse = new Map<number, number>();
  private readonly timer: Timer;
  private isRepacking = false;
  private bytesLoading = 0;

  constructor(
    private readonly source: RecordSource,
    readonly ids: LogIds,
    private readonly context: StorageContext,
    private readonly onRepacked: (block: Block, freedBytes: number) => void,
  ) {
    this.blocks = new RecordTable(
      source,
      (id) => logKey(id, LogKind.block),
      (id, chunk) => new Block(id, chunk),
    );
    this.usages = new RecordTable(source, usageKey, (id, chunk) => new BlockUsage(id, chunk));
    this.timer = new Timer(context.clock, () => void this.repackDueBlocks().catch(context.onFailure));
  }

  add(block: Block, usage: BlockUsage): void {
    this.blocks.add(block);
    this.usages.add(usage);
  }

  isResident(id: number): boolean {
    return this.blocks.peek(id) !== undefined;
  }

  isResidentOrLoading(id: number): boolean {
    return this.blocks.isResidentOrLoading(id);
  }

  load(id: number): Promise<void> {
    return this.blocks.load(id);
  }

  /** @param bytes about how many bytes of these blocks the reader needs */
  loadAhead(wanted: ReadonlySet<number>, bytes: number): void {
    // Blocks that are still loading are not charged to the budget yet, so they have a limit of their own.
    const mostBytes = Math.max(bytes, wanted.size * BLOCK_SIZE);
    if (this.bytesLoading > this.context.budget.limit / 16) return;
    this.bytesLoading += mostBytes;
    // A queue that shares some of its messages with others goes back and forth between blocks.
    const ids = [...wanted].sort((a, b) => a - b);
    const span = ((ids.at(-1) ?? 0) - (ids[0] ?? 0)) * BYTES_PER_LOG_ID;
    void this.blocks.loadAhead(ids, span < 2 * bytes).then(() => {
      this.bytesLoading -= mostBytes;
    });
    void this.usages.loadAhead(ids, span < 2 * bytes);
  }

  content(id: number, slot: number): Content {
    return this.blocks.get(id).content(slot);
  }

  release(id: number, slot: number): void {
    const usage = this.usages.get(id);
    usage.release(slot, this.source.cache);
    if (usage.liveBytes === 0) {
      this.sparse.delete(id);
      this.blocks.delete(id, usage.storedBytes);
      this.usages.delete(id, usage.length);
    } else if (usage.isSparse && !this.sparse.has(id)) {
      const due = this.context.clock.now() + REPACK_DELAY_MS;
      this.sparse.set(id, due);
      if (!this.isRepacking) this.timer.fireBy(due);
    }
  }

  stop(): void {
    this.sparse.clear();
    this.timer.cancel();
  }

  private async repackDueBlocks(): Promise<void> {
    this.isRepacking = true;
    for (const [id, due] of this.sparse) {
      if (due > this.context.clock.now()) {
        this.timer.fireBy(due);
        break;
      }
      await this.blocks.load(id);
      if (this.sparse.delete(id)) this.repack(id);
    }
    this.isRepacking = false;
  }

  /** Rewrites a block with only its live messages. It keeps its id and slots, so no row has to change. */
  private repack(id: number): void {
    const usage = this.usages.get(id);
    const block = this.blocks.get(id);
    const survivors = Array.from({ length: usage.slotCount }, (_, slot) =>
      usage.isLive(slot) ? block.content(slot) : undefined,
    );
    const repacked = Block.pack(id, survivors, block.codec);
    this.blocks.replace(repacked);
    if (repacked.isStored) this.onRepacked(repacked, usage.storedBytes - usage.liveBytes);
    usage.forgetDeadSlots(this.source.cache);
  }
}
