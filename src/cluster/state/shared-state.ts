import type { Logger } from 'pino';
import { Condition } from '../../base/condition.js';
import { messageOf } from '../../base/errors.js';
import { isCompacted } from '../etcd/errors.js';
import type { Entry, Etcd, Write } from '../etcd/etcd.js';
import { HistoryCompactor } from '../etcd/history-compactor.js';
import { LEASE_SECONDS, pause, RETRY_MS } from '../timing.js';
import type { MemberRecord, Placement, Records } from './records.js';
import { View } from './view.js';
import { WriteAlarm } from './write-alarm.js';

const FOLDER = 'state/';
/** Changes arrive through the watch. Polling backs it up, and shows that etcd is still reachable. */
const POLL_MS = 1000;

export function stateKey(kind: keyof Records, name: string): string {
  return `${FOLDER}${kind}/${name}`;
}

/** This node's view of etcd, kept current. */
export class SharedState {
  view = new View(0, []);
  /** Notified when the view changes, and when a vhost opens here. */
  readonly changed = new Condition();
  /** Runs before a view becomes the current one, and may refuse it. */
  prepare: (view: View) => Promise<void> = async () => {};
  onChange = (): void => {};
  /** Whether that process is this one, or sends heartbeats to it. */
  isRunning = (_node: string, _life: string): boolean => false;
  /** How long etcd takes to find that a node has died. */
  leaseMs = LEASE_SECONDS * 1000;
  readonly compactor: HistoryCompactor;
  readonly writeAlarm: WriteAlarm;

  private readAt = Number.NEGATIVE_INFINITY;
  private reading: Promise<unknown> = Promise.resolve();
  private nextRead: Promise<View> | undefined;

  constructor(
    readonly etcd: Etcd,
    private readonly logger: Logger,
    compactAfter: number,
  ) {
    this.compactor = new HistoryCompactor(etcd, compactAfter, logger);
    this.writeAlarm = new WriteAlarm(etcd, () => this.refresh(), logger);
  }

  get msSinceRead(): number {
    return performance.now() - this.readAt;
  }

  get isReachable(): boolean {
    return this.msSinceRead < LEASE_SECONDS * 1000;
  }

  /** Why etcd takes no writes, while it answers reads. */
  get refusal(): string | undefined {
    return this.isReachable ? this.writeAlarm.reason : undefined;
  }

  get isWritable(): boolean {
    return this.isReachable && this.writeAlarm.reason === undefined;
  }

  /** Resolves with a view that is newer than the call. */
  refresh(): Promise<View> {
    this.nextRead ??= this.reading.then(() => {
      this.nextRead = undefined;
      return this.readAnew();
    });
    this.reading = this.nextRead.catch(() => {});
    return this.nextRead;
  }

  /**
   * Changes one record, if nobody else has since it was read, and otherwise reads it again.
   * @param edit gives the new record, null to remove it, or nothing to leave it and resolve with false
   */
  async update<Kind extends keyof Records>(
    kind: Kind,
    name: string,
    edit: (record: Records[Kind] | undefined, view: View) => Records[Kind] | null | undefined,
    lease?: number,
  ): Promise<boolean> {
    const key = stateKey(kind, name);
    for (;;) {
      const { record, changedAt } = this.view.find(kind, name);
      const edited = edit(record, this.view);
      if (edited === undefined) return false;
      if (await this.transact({ [key]: changedAt }, [{ key, value: edited ?? undefined, lease }]))
        return true;
    }
  }

  /** Fenced: it changes nothing, and gives false, once the term of that epoch is over. */
  updateAsLeader(vhostId: string, epoch: number, change: Partial<Placement>): Promise<boolean> {
    return this.update('vhosts', vhostId, (known) =>
      known?.epoch === epoch && known.leader ? { ...known, ...change } : undefined,
    );
  }

  /** `Etcd.transact`, followed by a refresh, so that the view shows the outcome. */
  async transact(unchanged: Record<string, number>, writes: readonly Write[]): Promise<boolean> {
    const hasSucceeded = await this.etcd.transact(unchanged, writes).catch((error) => {
      this.writeAlarm.onFailedWrite(error);
      throw error;
    });
    await this.refresh();
    return hasSucceeded;
  }

  async follow(stopped: AbortSignal): Promise<void> {
    void this.watch(stopped);
    void this.writeAlarm.watch(stopped);
    void this.compactor.run(() => this.isWritable, stopped);
    for (let problem: string | undefined; !stopped.aborted; ) {
      const now = await this.refresh().then(() => undefined, messageOf);
      if (now && !problem && !stopped.aborted)
        this.logger.error({ reason: now }, 'etcd cannot be used; leaders and in-sync sets cannot change');
      if (problem && !now) this.logger.info('etcd is back');
      problem = now;
      await pause(problem ? RETRY_MS : POLL_MS, stopped);
    }
  }

  private async watch(stopped: AbortSignal): Promise<void> {
    while (!stopped.aborted) {
      await this.etcd.watch(FOLDER, () => void this.refresh().catch(() => {})).catch(() => {});
      await pause(RETRY_MS, stopped);
    }
  }

  /** `prepare` reads more at the view's revision, which a compaction can take away. */
  private readAnew(): Promise<View> {
    return this.read().catch((error) => (isCompacted(error) ? this.readAnew() : Promise.reject(error)));
  }

  /**
   * While etcd refuses writes, a node can get no new lease, and may not be allowed to renew its own.
   * Nothing can fail over either, so clients and leaders go on with the nodes that still answer.
   */
  private unleasedMembers(entries: readonly Entry[]): [string, MemberRecord][] {
    if (this.writeAlarm.reason === undefined) return [];
    const keys = new Set(entries.map(({ key }) => key));
    return [...this.view.members].filter(
      ([node, { life }]) => !keys.has(`members/${node}`) && this.isRunning(node, life),
    );
  }

  private async read(): Promise<View> {
    const { revision, entries } = await this.etcd.read(FOLDER);
    const unleased = this.unleasedMembers(entries);
    if (revision !== this.view.revision || unleased.length !== this.view.unleased.length) {
      const view = new View(revision, entries, unleased);
      await this.prepare(view);
      this.view = view;
      this.onChange();
      this.changed.notify();
    }
    this.readAt = performance.now();
    return this.view;
  }
}
