import type { Logger } from 'pino';
import { BrokerError } from '../base/errors.js';
import { nodeNameOf } from '../base/product.js';
import { VhostPace } from '../engine/background/pacer.js';
import { Intake } from '../engine/intake.js';
import { VhostTraffic } from '../engine/port/traffic.js';
import type { Queue } from '../engine/queue/message-queue.js';
import { VhostTime } from '../engine/stored-clock.js';
import type { GroupState } from '../engine/stream/reader-group.js';
import { MessageEditor } from '../message/message-editor.js';
import type { ExchangeTypes } from '../routing/exchange-types.js';
import type { GroupCommit } from '../storage/commits/group-commit.js';
import type { DataFolder, VhostStores } from '../storage/data-folder.js';
import type { Scratch } from '../storage/scratch/scratch.js';
import { guarded, type StorageContext } from '../storage/storage-context.js';
import type { Track } from '../storage/tracks/track.js';
import type { Client } from './client.js';
import type { DiskAlarm } from './disk-alarm.js';
import { PublishGate } from './publish-gate.js';
import type { Session } from './session.js';
import { groupKey } from './stored-definitions.js';
import { Topology, type TopologyHost } from './topology.js';
import { Tracer } from './tracing/tracer.js';
import type { VhostRecord } from './vhost-record.js';

export interface BrokerContext extends Omit<StorageContext, 'onFailure'> {
  readonly logger: Logger;
  /** Publishers are held while the data folder's disk has fewer bytes free. */
  readonly diskFreeLimit: number;
  /** By default, the built-in ones. */
  readonly exchangeTypes?: ExchangeTypes;
  /** Only in a cluster, where a vhost runs on its leader and is a stand-in on each other node. */
  readonly nodeName?: string;
}

/** What a vhost needs from its broker. */
interface VhostHost {
  readonly context: BrokerContext;
  readonly folder: DataFolder;
  readonly diskAlarm: DiskAlarm;
}

type Rejections = Set<(error: BrokerError) => void>;

/** A separate world of exchanges and queues, with its own stores. */
export class Vhost implements TopologyHost {
  readonly name: string;
  readonly editor = new MessageEditor();
  readonly traffic = new VhostTraffic();
  readonly pace: VhostPace = new VhostPace(this);
  readonly atEndOfTransaction = new Set<() => void>();
  readonly clients = new Map<Session, Client>();
  readonly gate: PublishGate;
  readonly topology: Topology;
  readonly intake: Intake;
  readonly commits: GroupCommit;
  readonly scratch: Scratch;
  /** What its clients have sent that no queue has yet. */
  unfinishedBytes = 0;
  /** Once false, unsettled messages and auto-delete queues are left as they are for the next start. */
  isRunning = true;
  hasLoadedIds = false;
  tracer: Tracer | undefined = undefined;

  private readonly onStop: Rejections = new Set();
  private readonly onClose: Rejections = new Set();
  private readonly time: VhostTime;
  private closing: Promise<void> | undefined;

  private constructor(
    public record: VhostRecord,
    readonly context: StorageContext,
    readonly stores: VhostStores,
    private readonly host: VhostHost,
  ) {
    const lastOrder = [stores.durable, stores.spill]
      .flatMap((store) => store.storedTracks())
      .reduce((last, track) => Math.max(last, track.lastOrder), 0);
    this.name = record.name;
    this.time = new VhostTime(context.clock, stores.durable);
    this.gate = new PublishGate(context.clock, host.diskAlarm, () => this.storedBytes);
    this.gate.setLimits(record.limits);
    this.commits = stores.durable.commits;
    this.scratch = stores.spill.scratch;
    this.topology = new Topology(this, stores.durable, host.context.exchangeTypes);
    this.intake = new Intake(this, lastOrder);
    this.switchTracer();
  }

  /** @param onDown hears of a storage failure, which has then stopped the vhost */
  static async open(
    record: VhostRecord,
    openStores: (context: StorageContext) => Promise<VhostStores>,
    host: VhostHost,
    onDown: (error: unknown) => void,
  ): Promise<Vhost> {
    let vhost: Vhost | undefined;
    let failure: unknown;
    let stopLoading = (): void => {};
    const stopped = new Promise<void>((resolve) => (stopLoading = resolve));
    const onFailure = (error: unknown): void => {
      failure ??= error;
      stopLoading();
      if (!vhost || vhost.closing) return;
      // What is on disk is the last whole commit. Nothing in memory is trusted any more.
      onDown(error);
      vhost.abandon(vhost.downError());
    };
    const context = { ...host.context, clock: host.context.clock.fork(), onFailure };
    const opening = new Vhost(record, context, await openStores(context), host);
    try {
      opening.topology.restore(opening.stores.spill);
      opening.time.start(() => opening.followWallClock());
      await Promise.race([stopped, opening.loadSeenIds()]);
      if (failure) throw failure;
    } catch (error) {
      await opening.shutDown(false);
      throw error;
    }
    vhost = opening;
    return vhost;
  }

  /** Stands in for one that is not open here: it is listed, refuses clients and can be deleted. */
  static down(record: VhostRecord, host: VhostHost): Vhost {
    const context = { ...host.context, clock: host.context.clock.fork(), onFailure: () => {} };
    const vhost = new Vhost(record, context, host.folder.emptyStores(record.id, context), host);
    vhost.abandon(vhost.downError());
    return vhost;
  }

  /** What its messages take, in memory or on disk, counted for each queue that has them. */
  get storedBytes(): number {
    return this.stores.durable.storedBytes + this.stores.spill.storedBytes;
  }

  get nodeName(): string {
    return nodeNameOf(this.host.context);
  }

  configure(record: VhostRecord): void {
    this.record = record;
    // A raised limit may make room for a queue that dead letters wait for.
    this.topology.version++;
    this.switchTracer();
    this.gate.setLimits(record.limits);
  }

  get isInTransaction(): boolean {
    return this.intake.isInTransaction;
  }

  get routesVersion(): number {
    return this.topology.version;
  }

  get isDiskBehind(): boolean {
    const { durable, spill } = this.stores;
    return this.context.budget.isExceeded || durable.isCongested || spill.isCongested;
  }

  /** Whether publishers should wait. Relief takes only the disk and time, never a consumer. */
  get isCongested(): boolean {
    return this.isDiskBehind || this.pace.isBehind;
  }

  whenDiskCaughtUp(callback: () => void): void {
    const retry = () => (this.isDiskBehind ? this.whenDiskCaughtUp(callback) : callback());
    if (this.stores.durable.isCongested) this.commits.afterCommit(retry);
    else if (this.stores.spill.isCongested) this.stores.spill.afterWrite(retry);
    else this.context.budget.whenRelieved(retry);
  }

  whenRelieved(callback: () => void): void {
    this.pace.whenRoom(() => (this.isCongested ? this.whenRelieved(callback) : callback()));
  }

  /** Resolves when every change so far is durable. Gives nothing if that is already so. */
  whenSaved(): Promise<void> | undefined {
    return this.commits.isIdle ? undefined : new Promise((resolve) => this.commits.afterCommit(resolve));
  }

  /** The same for a purge, which may take some turns to reach the disk. */
  whenPurgeSaved(): Promise<void> | undefined {
    return this.stores.durable.whenPurged()?.then(() => this.whenSaved()) ?? this.whenSaved();
  }

  /** A stopped vhost calls nothing back, so what has no connection to be closed waits through this. */
  whileRunning<T>(waiting: Promise<T> | T): Promise<T> {
    return this.unless(this.onStop, waiting);
  }

  /** The same for `whenSaved`, which a clean stop lets finish. A client that got an error would repeat its change. */
  whenSavedOrClosed(): Promise<void> {
    return this.unless(this.onClose, this.whenSaved());
  }

  whenDefinitionsSaved(): Promise<void> | undefined {
    return this.topology.lastStoredRound > this.commits.durableRound ? this.whenSaved() : undefined;
  }

  /** Runs clean-up that has no client left to report a failure to. */
  guard(work: () => void): void {
    guarded(this.context, work)();
  }

  createTrack(id: number, isDurable: boolean): Track {
    return (isDurable ? this.stores.durable : this.stores.spill).createTrack(id);
  }

  takeQueueId(): number {
    return this.topology.takeQueueId();
  }

  beforeCommit(write: () => void): void {
    this.stores.durable.beforeCommit(write);
  }

  saveGroup({ id }: Queue, name: string, state: GroupState | undefined): void {
    this.stores.durable.writeDefinition(
      groupKey(id, name),
      state && { kind: 'group', queueId: id, name, ...state },
      true,
    );
  }

  /** An undefined state removes it. The id has to be short. */
  saveClient(id: string, state: object | undefined): void {
    this.stores.durable.writeDefinition(`client:${id}`, state && { kind: 'client', id, state }, true);
  }

  warn(facts: object, message: string): void {
    this.host.context.logger.warn({ vhost: this.name, ...facts }, message);
  }

  deleteUnused(queue: Queue): void {
    this.topology.delete(queue);
  }

  /** The first step of stopping: nothing more is delivered, expired or deleted. */
  stopQueues(): void {
    this.isRunning = false;
    this.gate.stop();
    this.switchTracer();
    for (const reject of this.onStop) reject(this.downError());
    for (const queue of this.topology.allQueues()) queue.stop();
  }

  close(): Promise<void> {
    return this.shutDown(true);
  }

  downError(): BrokerError {
    if (this.host.context.nodeName)
      return new BrokerError(
        'CONNECTION_FORCED',
        `vhost '${this.name}' is changing its leader, or has too few copies in sync`,
      );
    return new BrokerError('INTERNAL_ERROR', `vhost '${this.name}' is down; the broker's log has the cause`);
  }

  /** Stops without writing anything more, and closes its clients. */
  abandon(reason: BrokerError): void {
    this.closing = this.shutDown(false).catch((err) =>
      this.host.context.logger.error({ vhost: this.name, err }, 'vhost did not close'),
    );
    for (const client of this.clients.values()) client.evict(reason);
  }

  private unless<T>(end: Rejections, waiting: Promise<T> | T): Promise<T> {
    return new Promise((resolve, reject) => {
      void Promise.resolve(waiting)
        .then(resolve, reject)
        .finally(() => end.delete(reject));
      if (!this.isRunning) throw this.downError();
      end.add(reject);
    });
  }

  private switchTracer(): void {
    if (this.record.tracing && this.isRunning) this.tracer ??= new Tracer(this);
    else {
      this.tracer?.close();
      this.tracer = undefined;
    }
  }

  private followWallClock(): void {
    for (const queue of this.topology.allQueues()) queue.delays?.retime();
  }

  private async loadSeenIds(): Promise<void> {
    for (const { seenIds } of this.topology.queues.values()) if (seenIds) await seenIds.load();
    this.hasLoadedIds = true;
  }

  private shutDown(flush: boolean): Promise<void> {
    this.stopQueues();
    for (const reject of this.onClose) reject(this.downError());
    this.time.stop(flush);
    const { durable, spill, release } = this.stores;
    this.closing ??= durable
      .close(flush)
      .finally(() => spill.close())
      .finally(release);
    return this.closing;
  }
}
