import type { Logger } from 'pino';
import { Condition } from '../../base/condition.js';
import type { BlockReason } from '../../broker/publish-gate.js';
import {
  transientCounts,
  transientDefinitions,
  warnOfTransientLoss,
} from '../../broker/topology/transient-state.js';
import { Vhost } from '../../broker/vhost.js';
import type { VhostStores } from '../../storage/folder/data-folder.js';
import type { StorageContext } from '../../storage/storage-context.js';
import type { LocalNode } from '../local-node.js';
import type { Placement } from '../state/records.js';
import { TICK_MS, Ticks, within } from '../timing.js';
import { AwaitedConsumers } from './awaited-consumers.js';
import { LARGEST_LOG } from './commit-log.js';
import type { VhostCopy } from './copy-folder.js';
import { Handover } from './handover.js';
import { Replicator } from './replicator.js';
import type { SpillReceiver, TransientState } from './spill-receiver.js';
import type { SpillSender } from './spill-sender.js';

const SMALLEST_LOG = 64 * 1024 * 1024;
/** For each step of a handover that waits for the followers. */
const HANDOVER_MS = 1000;
/** Long enough to drop a late follower. A message that is stored and not confirmed would be published again. */
const LAST_CONFIRMS_MS = Ticks.lateFollower * TICK_MS + HANDOVER_MS;

/** Why and how a leader steps down. */
export interface StepDown {
  readonly reason: string;
  readonly successor?: string;
  /** Nothing is wrong, so the vhost is closed as at a clean stop. */
  readonly isPlanned?: boolean;
  /** The transfer that has sent the successor most of the transient messages. */
  readonly sender?: SpillSender;
  /** Why transient messages are lost, for a planned step-down with no sender. */
  readonly loss?: string;
  readonly isIsolated?: boolean;
  readonly failure?: unknown;
}

/** One term as a vhost's leader: it opens the vhost once enough copies agree, and watches for reasons to stop. */
export class Leader {
  readonly replicator: Replicator;
  readonly handover: Handover;
  /** Set when the term is over for clients, which may be long before a stuck disk lets `run` end. */
  stepDown: StepDown | undefined;

  private vhost: Vhost | undefined;
  /** The stores of `vhost`. Replication uses them directly, not through the engine. */
  private stores: VhostStores | undefined;
  /** Set while the vhost loads, which may wait for a commit that never comes. */
  private opening: AbortController | undefined;
  /** A planned step-down waits here while the vhost closes cleanly. */
  private pendingStepDown: StepDown | undefined;
  private readonly changed = new Condition();
  private lastWrite: unknown;
  private ticksStuck = 0;
  private isMarking = false;
  private isOpeningWithSpill = false;
  private isHandedOver = false;
  private awaitedConsumers: AwaitedConsumers | undefined;

  constructor(
    private readonly node: LocalNode,
    private readonly vhostId: string,
    private readonly copy: VhostCopy,
    private readonly spills: SpillReceiver,
    placement: Placement,
    private readonly logger: Logger,
    private readonly onChange: () => void,
  ) {
    this.replicator = new Replicator(node, { vhostId, epoch: placement.epoch }, copy, placement, logger, {
      onChange,
      onBetterCopy: (successor) => this.end({ reason: `${successor} has later commits`, successor }),
      onReplaced: () => this.end({ reason: 'a follower knows a later leader' }),
      onDamage: (failure) => this.fail(failure),
    });
    this.handover = new Handover(node, this.replicator, logger, onChange);
  }

  /** Resolves when nothing more is written to the copy. */
  async run(): Promise<void> {
    const { replicator } = this;
    while (!this.pendingStepDown && !(replicator.isAllCommitted && replicator.hasEnoughCopies && !this.isNew))
      await this.changed.next();
    while (!this.stepDown) await this.serve().catch((failure) => this.fail(failure));
    await this.vhost?.close().catch(() => {});
    await this.copy.vhostDb.writing;
  }

  review(placement: Placement | undefined): void {
    const { replicator, node, vhost } = this;
    if (this.stepDown) return;
    if (placement?.epoch !== replicator.epoch || !placement.leader) {
      this.end({ reason: placement ? 'another node has taken over' : 'the vhost is deleted' });
      return;
    }
    replicator.review(placement);
    if (placement.isNew && replicator.hasEnoughCopies) this.markAsUsed();
    if (vhost?.isRunning) {
      vhost.gate.blockForCluster(this.blockReason());
      // A log that is larger than the data is the slower way to catch up.
      const worthwhile = Math.min(Math.max(this.stores?.durable.storedBytes ?? 0, SMALLEST_LOG), LARGEST_LOG);
      replicator.limitLog(node.broker.diskAlarm.isOn || this.isFollowerLowOnDisk ? 0 : worthwhile);
    }
    const hasIncomingSpill = this.isOpeningWithSpill || this.spills.hasTransientState;
    const pendingStepDown =
      this.reasonToStepDown() ?? this.handover.review(placement, vhost, this.stores?.spill, hasIncomingSpill);
    if (pendingStepDown) this.end(pendingStepDown);
    this.changed.notify();
  }

  tick(): void {
    const writing = this.stores?.durable.commits.inFlight ?? this.copy.vhostDb.writing;
    this.ticksStuck = writing && writing === this.lastWrite ? this.ticksStuck + 1 : 0;
    this.lastWrite = writing;
    const { members } = this.node.state.view;
    for (const feed of this.replicator.feeds.values()) feed.tick(members.get(feed.node)?.life);
    this.handover.tick();
    this.awaitedConsumers?.tick();
  }

  fail(failure: unknown): void {
    this.end({ reason: 'its storage has failed', failure });
  }

  private get isNew(): boolean {
    return this.node.state.view.vhosts.get(this.vhostId)?.isNew === true;
  }

  /** Clears `isNew` in etcd before any client is served, so that no node can start the vhost empty again. */
  private markAsUsed(): void {
    if (this.isMarking) return;
    this.isMarking = true;
    void this.node.state
      .updateAsLeader(this.vhostId, this.replicator.epoch, { isNew: undefined })
      .catch(() => {})
      .finally(() => (this.isMarking = false));
  }

  /** Opens the vhost, and closes it when there is a reason to. */
  private async serve(): Promise<void> {
    if (!this.pendingStepDown) await this.open();
    while (!this.pendingStepDown) await this.changed.next();
    if (this.stepDown || (await this.closeCleanly(this.pendingStepDown)) === 'closed')
      this.stepDownNow(this.pendingStepDown);
    else this.pendingStepDown = undefined;
  }

  private end(stepDown: StepDown): void {
    this.pendingStepDown ??= stepDown;
    if (!stepDown.isPlanned || this.opening) this.stepDownNow(stepDown);
    this.changed.notify();
  }

  /** Ends the term for clients: from here on, nothing more is confirmed. */
  private stepDownNow(stepDown: StepDown): void {
    if (this.stepDown) return;
    this.stepDown = stepDown;
    this.replicator.stop();
    this.handover.stop();
    this.opening?.abort(new Error(stepDown.reason));
    this.withdraw();
    this.logger[stepDown.isPlanned ? 'info' : 'warn'](
      { reason: stepDown.reason, err: stepDown.failure },
      'no longer leading',
    );
    if (!this.isHandedOver && this.node.broker.vhostById(this.vhostId))
      warnOfTransientLoss(this.vhost, stepDown.loss ?? stepDown.reason);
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
    const { vhostDb } = this.copy;
    const wasOpenBefore = vhostDb.position.sequence > 0;
    let transient: TransientState | undefined;
    let stores: VhostStores | undefined;
    const openStores = async (context: StorageContext) => {
      this.isOpeningWithSpill = this.spills.hasTransientState;
      transient = await this.spills.take();
      stores = await broker.folder.openStores(
        this.vhostId,
        vhostDb,
        context,
        this.replicator,
        transient?.spill,
      );
      return stores;
    };
    const known = findRecord();
    this.opening = new AbortController();
    const onDown = (failure: unknown) => this.fail(failure);
    if (known) this.vhost = await Vhost.open(known, openStores, broker, onDown, this.opening.signal);
    this.stores = stores;
    this.opening = undefined;
    // The vhost's record may have been changed or deleted while it loaded.
    const record = findRecord();
    if (this.stepDown || !record || !this.vhost) {
      this.withdraw();
      return;
    }
    this.vhost.configure(record);
    broker.vhosts.set(record.name, this.vhost);
    this.awaitedConsumers = new AwaitedConsumers(this.vhost, transient?.awaitingConsumers ?? []);
    this.logger.info({ epoch: this.replicator.epoch }, 'leading');
    if (wasOpenBefore && !transient)
      this.logger.warn(
        'the last leader has handed nothing over; any transient messages and non-durable queues that it had are lost',
      );
    broker.tellWatchers();
    state.changed.notify();
  }

  /**
   * Clients get their last confirms, and the followers the final commit, which makes redelivery flags exact. If
   * the successor fails to take the transient messages, the term goes on and the vhost is opened again.
   */
  private async closeCleanly({ sender }: StepDown): Promise<'closed' | 'handover-failed'> {
    const { vhost, replicator, spills } = this;
    if (vhost?.isRunning) for (const finish of this.node.broker.beforeHandover) await finish(vhost);
    if (!vhost?.isRunning) return 'closed';
    const clients = [...vhost.clients.values()];
    const awaitingConsumers = this.awaitedConsumers?.names() ?? [];
    vhost.stopQueues();
    for (const client of clients) client.shutDown();
    const waitMs = replicator.hasEnoughCopies ? LAST_CONFIRMS_MS : HANDOVER_MS;
    // A failure of the storage has ended the term already.
    const saved = vhost.engine.barrier()?.catch(() => {});
    if (!(await within(waitMs, saved))) for (const client of clients) client.drop();
    const spill = sender && (await this.stores?.spill.seal(transientDefinitions(vhost.topology)));
    await vhost.close().catch((failure) => this.fail(failure));
    await replicator.progressed.until(
      () => replicator.isAllCommitted || !replicator.hasEnoughCopies || this.stepDown !== undefined,
      HANDOVER_MS,
    );
    if (!sender || !spill) return 'closed';

    const transient = { position: this.copy.log.last, spill, awaitingConsumers };
    const feed = replicator.feeds.get(sender.successor);
    await replicator.progressed.until(
      () => !feed?.isHealthy || feed.synced >= transient.position.sequence,
      HANDOVER_MS,
    );
    try {
      await sender.sendRest(transient);
    } catch (error) {
      spills.keep(transient);
      this.handover.callOff(sender, error);
      return 'handover-failed';
    }
    this.isHandedOver = true;
    spills.discard(transient);
    this.logger.info(
      { successor: sender.successor, ...transientCounts(vhost.topology) },
      'transient messages and non-durable queues are handed over',
    );
    return 'closed';
  }

  private blockReason(): BlockReason | undefined {
    if (!this.replicator.hasEnoughCopies) return 'replicas';
    if (this.replicator.isWaitingForEtcd) return 'etcd';
    if (this.isFollowerLowOnDisk) return 'disk';
    return this.handover.sender?.isOutpaced ? 'handover' : undefined;
  }

  private get isFollowerLowOnDisk(): boolean {
    return this.replicator.inSync.healthy.some(
      ({ node }) => this.node.heartbeats.latest.get(node)?.isLowOnDisk,
    );
  }

  private reasonToStepDown(): StepDown | undefined {
    const { view, isReachable, isWritable, leaseMs } = this.node.state;
    const { inSync, feeds, hasEnoughCopies } = this.replicator;
    if (!isReachable) {
      // With every follower in reach, no other node can have taken over, so it goes on without etcd.
      const isUnsure = inSync.listed.some(
        ({ node }) => (feeds.get(node)?.ticksAway ?? 0) > Ticks.firstAnswers,
      );
      return isUnsure ? { reason: 'it reaches neither etcd nor all of its followers' } : undefined;
    }
    const hasSuccessor = this.isNew || inSync.listed.some(({ node }) => view.members.has(node));
    if (!hasSuccessor || !isWritable) return undefined;
    if (this.ticksStuck >= Ticks.stuckDisk) return { reason: 'its disk is stuck' };
    const unreached = [...feeds.values()].filter(
      ({ node, ticksSilent }) => ticksSilent >= leaseMs / TICK_MS + Ticks.isolated && view.members.has(node),
    );
    return !hasEnoughCopies && unreached.length >= view.minInSync
      ? { reason: 'it cannot reach its followers', isIsolated: true }
      : undefined;
  }
}
