import type { Logger } from 'pino';
import { Bell } from '../../base/bell.js';
import type { HoldReason } from '../../broker/publish-gate.js';
import { Vhost } from '../../broker/vhost.js';
import type { StorageContext } from '../../storage/storage-context.js';
import type { Placement } from '../state/records.js';
import { TICK_MS, Ticks, within } from '../timing.js';
import { LARGEST_LOG } from './commit-log.js';
import type { Copy } from './copy.js';
import type { LocalNode } from './node.js';
import { Shipper } from './shipper.js';

const SMALLEST_LOG = 64 * 1024 * 1024;
/** For each of the two commits of a handover. */
const HANDOVER_MS = 1000;

/** Why a term ended. */
export interface Parting {
  readonly reason: string;
  readonly successor?: string;
  /** Nothing is wrong, so the vhost is closed as at a clean stop. */
  readonly isPlanned?: boolean;
  readonly isIsolated?: boolean;
  readonly failure?: unknown;
}

/** One term as a vhost's leader: it opens the vhost once enough copies agree, and watches for reasons to stop. */
export class Leader {
  readonly shipper: Shipper;
  /** Set when the term is over for clients, which may be long before a stuck disk lets `run` end. */
  parting: Parting | undefined;

  private vhost: Vhost | undefined;
  /** The way to stop a vhost that is still loading, and may wait for a commit that never comes. */
  private opening: StorageContext | undefined;
  private ending: Parting | undefined;
  private readonly changed = new Bell();
  private lastWrite: unknown;
  private ticksStuck = 0;
  private isMarking = false;

  constructor(
    private readonly node: LocalNode,
    private readonly vhostId: string,
    private readonly copy: Copy,
    placement: Placement,
    private readonly logger: Logger,
    private readonly onChange: () => void,
  ) {
    this.shipper = new Shipper(node, { vhostId, epoch: placement.epoch }, copy, placement, logger, {
      onChange,
      onBetterCopy: (successor) => this.end({ reason: `${successor} has later commits`, successor }),
      onReplaced: () => this.end({ reason: 'a follower knows a later leader' }),
      onDamage: (failure) => this.fail(failure),
    });
  }

  /** Resolves when nothing more is written to the copy. */
  async run(): Promise<void> {
    const { shipper } = this;
    while (!this.ending && !(shipper.isAllCommitted && shipper.hasEnoughCopies && !this.isNew))
      await this.changed.next();
    if (!this.ending) await this.open().catch((failure) => this.fail(failure));
    while (!this.ending) await this.changed.next();
    if (!this.parting) await this.closeCleanly().catch((failure) => this.fail(failure));
    this.part(this.ending);
    await this.vhost?.close().catch(() => {});
    await this.copy.ledger.writing;
  }

  review(placement: Placement | undefined): void {
    const { shipper, node, vhost } = this;
    if (this.parting) return;
    if (placement?.epoch !== shipper.epoch || !placement.leader) {
      this.end({ reason: placement ? 'another node has taken over' : 'the vhost is deleted' });
      return;
    }
    shipper.review(placement);
    if (placement.isNew && shipper.hasEnoughCopies) this.markAsUsed();
    if (vhost) {
      vhost.gate.holdForCluster(this.holdReason());
      // A log that is larger than the data is the slower way to catch up.
      const worthwhile = Math.min(Math.max(vhost.stores.durable.storedBytes, SMALLEST_LOG), LARGEST_LOG);
      shipper.limitLog(node.broker.diskAlarm.isOn || this.isFollowerLowOnDisk ? 0 : worthwhile);
    }
    const ending = this.trouble() ?? this.handover(placement);
    if (ending) this.end(ending);
    this.changed.ring();
  }

  tick(): void {
    const writing = this.vhost?.commits.inFlight ?? this.copy.ledger.writing;
    this.ticksStuck = writing && writing === this.lastWrite ? this.ticksStuck + 1 : 0;
    this.lastWrite = writing;
    for (const feed of this.shipper.feeds.values()) feed.tick();
  }

  fail(failure: unknown): void {
    this.end({ reason: 'its storage has failed', failure });
  }

  private get isNew(): boolean {
    return this.node.state.view.vhosts.get(this.vhostId)?.isNew === true;
  }

  /** Before any client comes: from now on the vhost must not be founded again. */
  private markAsUsed(): void {
    if (this.isMarking) return;
    this.isMarking = true;
    void this.node.state
      .updateAsLeader(this.vhostId, this.shipper.epoch, { isNew: undefined })
      .catch(() => {})
      .finally(() => (this.isMarking = false));
  }

  private end(parting: Parting): void {
    this.ending ??= parting;
    if (!parting.isPlanned || this.opening) this.part(parting);
    this.changed.ring();
  }

  /** From here on, nothing more is confirmed. */
  private part(parting: Parting): void {
    if (this.parting) return;
    this.parting = parting;
    this.shipper.stop();
    this.opening?.onFailure(new Error(parting.reason));
    this.withdraw();
    this.logger[parting.isPlanned ? 'info' : 'warn'](
      { reason: parting.reason, err: parting.failure },
      'no longer leading',
    );
    this.onChange();
  }

  private withdraw(): void {
    const { vhost } = this;
    const { broker } = this.node;
    vhost?.abandon(vhost.downError());
    if (vhost && broker.vhosts.get(vhost.name) === vhost)
      broker.vhosts.set(vhost.name, Vhost.down(vhost.record, broker));
  }

  private async open(): Promise<void> {
    const { broker, state } = this.node;
    const findRecord = () => broker.vhostById(this.vhostId)?.record;
    const openStores = (context: StorageContext) => {
      this.opening = context;
      return broker.folder.openStores(this.vhostId, this.copy.ledger, context, this.shipper);
    };
    const known = findRecord();
    if (known) this.vhost = await Vhost.open(known, openStores, broker, (failure) => this.fail(failure));
    this.opening = undefined;
    // It may have been changed or deleted meanwhile.
    const record = findRecord();
    if (this.parting || !record || !this.vhost) {
      this.withdraw();
      return;
    }
    this.vhost.configure(record);
    broker.vhosts.set(record.name, this.vhost);
    this.logger.info({ epoch: this.shipper.epoch }, 'leading');
    broker.tellWatchers();
    state.changed.ring();
  }

  /** Clients get their last confirms, and the followers the last commit, with which redeliveries are exact. */
  private async closeCleanly(): Promise<void> {
    const { vhost, shipper } = this;
    if (!vhost) return;
    const clients = [...vhost.clients.values()];
    vhost.stopQueues();
    for (const client of clients) client.shutDown();
    if (!(await within(HANDOVER_MS, vhost.whenSaved()))) for (const client of clients) client.drop();
    await vhost.close();
    await shipper.progressed.until(() => shipper.isAllCommitted || !shipper.hasEnoughCopies, HANDOVER_MS);
  }

  private holdReason(): HoldReason | undefined {
    if (!this.shipper.hasEnoughCopies) return 'replicas';
    if (this.shipper.isWaitingForEtcd) return 'etcd';
    return this.isFollowerLowOnDisk ? 'disk' : undefined;
  }

  private get isFollowerLowOnDisk(): boolean {
    return this.shipper.inSync.healthy.some(({ node }) => this.node.pulse.beats.get(node)?.isLowOnDisk);
  }

  private trouble(): Parting | undefined {
    const { view, isReachable, isWritable, leaseMs } = this.node.state;
    const { inSync, feeds, hasEnoughCopies } = this.shipper;
    if (!isReachable) {
      // With every follower in reach, no other node can have taken over, so it goes on without etcd.
      const isUnsure = inSync.listed.some(
        ({ node }) => (feeds.get(node)?.ticksAway ?? 0) > Ticks.firstAnswers,
      );
      return isUnsure ? { reason: 'it reaches neither etcd nor all of its followers' } : undefined;
    }
    const hasHeir = this.isNew || inSync.listed.some(({ node }) => view.members.has(node));
    if (!hasHeir || !isWritable) return undefined;
    if (this.ticksStuck >= Ticks.stuckDisk) return { reason: 'its disk is stuck' };
    const unreached = [...feeds.values()].filter(
      ({ node, ticksSilent }) => ticksSilent >= leaseMs / TICK_MS + Ticks.isolated && view.members.has(node),
    );
    return !hasEnoughCopies && unreached.length >= view.minInSync
      ? { reason: 'it cannot reach its followers', isIsolated: true }
      : undefined;
  }

  private handover({ successor: wanted, replicas }: Placement): Parting | undefined {
    const { name, state, isStopping } = this.node;
    const { view } = state;
    // One whose copy is moving leads on until the node that it moves to has caught up.
    const isUnplaced =
      !replicas.includes(name) && !(wanted && view.isActive(wanted) && replicas.includes(wanted));
    const mustGo = isStopping || isUnplaced || (view.nodes.get(name)?.state ?? 'active') !== 'active';
    if (!mustGo && wanted === undefined) return undefined;
    const fit = this.shipper.inSync.healthy
      .map(({ node }) => node)
      .filter((node) => view.isActive(node) && replicas.includes(node));
    const successor = view
      .candidatesFor(this.vhostId)
      .find((node) => fit.includes(node) && (mustGo || node === wanted));
    if (isStopping) return { reason: 'the node is stopping', successor, isPlanned: true };
    // A handover needs etcd, and one that leaves too few copies would only close the vhost.
    const isWise = successor !== undefined && state.isWritable && this.shipper.hasEnoughCopies;
    return isWise ? { reason: `it hands over to ${successor}`, successor, isPlanned: true } : undefined;
  }
}
