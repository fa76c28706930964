import type { Logger } from 'pino';
import { BrokerError } from '../../base/errors.js';
import { WorkLimiter } from '../../base/work-limiter.js';
import { pause } from '../timing.js';
import { isCompacted, isDenied } from './errors.js';
import type { Etcd, Write } from './etcd.js';

const FOLDER = 'history/';
const TALLY = `${FOLDER}tally`;
const CHECK_MS = 2000;
/** A node adds to the tally in steps of this much. */
const STEP_BYTES = 64 * 1024;
/** In an etcd with no other keys, nobody needs the history. */
const OWN_ETCD_BYTES = 1024 * 1024;
/** Large writes stop at this multiple of `dueBytes`, which by default is a quarter of etcd's default quota. */
const MOST_OVERDUE = 4;
const ADVICE = 'give etcd --auto-compaction-retention';

/** What all nodes have written since a revision. */
interface Tally {
  readonly since: number;
  readonly bytes: number;
}

/**
 * Compacts etcd's history, which by default grows until etcd is full. A compaction drops the history of every
 * program that uses that etcd. So the nodes keep a tally of the bytes that they write, compact only when it is
 * large, and only up to the revision at which it began.
 */
export class HistoryCompactor {
  /** A compaction is overdue, and the login may not ask for one. */
  isDenied = false;
  /** Each start adds one step, to cover the writes that the last run had not yet added to the tally. */
  private talliedBytes = -STEP_BYTES;
  private readonly turns = new WorkLimiter(1);

  /** @param dueBytes the tally at which an etcd is compacted although others may use it, or 0 for never */
  constructor(
    private readonly etcd: Etcd,
    private readonly dueBytes: number,
    private readonly logger: Logger,
  ) {}

  async run(isWritable: () => boolean, stopped: AbortSignal): Promise<void> {
    while (this.dueBytes > 0 && !stopped.aborted) {
      await pause(CHECK_MS, stopped);
      const hasWork = this.untalliedBytes >= STEP_BYTES || this.isDenied;
      // A failure is retried in the next round, and an unreachable etcd raises its own alarm.
      if (hasWork && isWritable()) await this.turns.run(() => this.addToTally()).catch(() => {});
    }
  }

  /** Refuses a large write while a compaction is overdue and denied, to keep etcd's last space for failovers. */
  async admit(writes: readonly Write[]): Promise<void> {
    if (this.dueBytes === 0 || JSON.stringify(writes).length < STEP_BYTES) return;
    const mostBytes = this.dueBytes * MOST_OVERDUE;
    if ((await this.readTally()).tally.bytes + this.untalliedBytes < mostBytes) return;
    await this.turns.run(() => this.addToTally());
    if (!this.isDenied) return;
    throw new BrokerError(
      'INTERNAL_ERROR',
      `no large change is made until etcd is compacted, which the cluster's login may not do; ${ADVICE}`,
    );
  }

  private get untalliedBytes(): number {
    return this.etcd.writtenBytes - this.talliedBytes;
  }

  private async readTally(): Promise<{ tally: Tally; changedAt: number; revision: number }> {
    const { revision, entries } = await this.etcd.read(FOLDER);
    const tally = entries[0] ? JSON.parse(entries[0].value) : { since: revision, bytes: 0 };
    return { tally, changedAt: entries[0]?.changedAt ?? 0, revision };
  }

  private async addToTally(): Promise<void> {
    const { etcd, untalliedBytes: added } = this;
    const { tally, changedAt, revision } = await this.readTally();
    const bytes = tally.bytes + added;
    const isDue = bytes >= this.dueBytes || (bytes >= OWN_ETCD_BYTES && !(await etcd.mayBeShared()));
    const isDone = isDue && (await this.compact(tally.since));
    const isDenied = !isDone && bytes >= this.dueBytes;
    if (isDenied && !this.isDenied)
      this.logger.warn(
        { bytes },
        `etcd's history grows, and the cluster's login may not compact it; ${ADVICE}`,
      );
    this.isDenied = isDenied;
    if (!isDone && added < STEP_BYTES) return;
    const value: Tally = isDone ? { since: revision, bytes: 0 } : { ...tally, bytes };
    if (await etcd.transact({ [TALLY]: changedAt }, [{ key: TALLY, value }])) this.talliedBytes += added;
  }

  /** False if etcd denies it. */
  private async compact(revision: number): Promise<boolean> {
    try {
      // This read fails if someone else has compacted past the revision. It needs no right to compact.
      await this.etcd.read(FOLDER, { revision, countOnly: true });
      await this.etcd.compact(revision);
      this.logger.info({ revision }, "etcd's history was compacted");
    } catch (error) {
      if (isDenied(error)) return false;
      if (!isCompacted(error)) throw error;
    }
    return true;
  }
}
