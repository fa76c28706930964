import { crc32 } from 'node:zlib';
import type { QueueSettings, StreamSettings } from '../../arguments/queue-settings.js';
import { parseReading, type StreamReading } from '../../arguments/stream-reading.js';
import { BrokerError, preconditionFailed } from '../../base/errors.js';
import { headerKey } from '../../message/keys.js';
import { Literal } from '../../message/literal.js';
import type { Message } from '../../message/message.js';
import { CODEC_NAMES } from '../../storage/bodies/compression.js';
import type { Track } from '../../storage/tracks/track.js';
import { BaseQueue } from '../base-queue.js';
import type { ConsumeRequest, Consumer, StoredMessage, Subscription } from '../port/consumer.js';
import type { PartitionStatus } from '../port/consumer-group.js';
import type {
  Bookmark,
  BrowsedMessage,
  BrowseRequest,
  DueKey,
  Page,
  PendingMessage,
  QueueCounts,
} from '../port/inspection.js';
import type { ParkingRoute, Stream } from '../port/queue.js';
import type { QueueDeclaration } from '../port/queue-info.js';
import type { QueueInput } from '../queue-input.js';
import type { Services } from '../services.js';
import { browseTracks } from '../tracks/browse.js';
import type { TrackDelivery } from '../tracks/track-delivery.js';
import { Role, roleOf, sideNumberOf, sideTrackId } from '../tracks/track-ids.js';
import { Cursor } from './cursor.js';
import { parkedBy, parkingQueueOf, withGroup } from './group-letters.js';
import { Partition } from './partition.js';
import { withPosition } from './position-headers.js';
import { ReaderGroup } from './reader-group.js';
import { Retention } from './retention.js';
import { groupKey, type StoredGroup } from './stored-group.js';

const PARTITION_KEY = Literal.short('x-partition-key');
const MOST_GROUPS = 1000;
/** Each reader has a cursor for each partition, and a cursor takes memory. */
const MOST_CURSORS = 2 ** 16;

/** A stream: its partitions, and the groups that read them. */
export class PartitionedStream extends BaseQueue implements Stream, QueueInput {
  readonly kind = 'stream';
  readonly mayAckPromptly = false;
  readonly groups = new Map<string, ReaderGroup>();
  readonly retention: Retention;
  streamSettings: StreamSettings;
  /** The unsettled deliveries of all its readers. */
  outCount = 0;
  /** One for each partition that is open. */
  readonly tracks: Track[] = [];

  /** The groups, and the consumers that are on their own. */
  private readonly readers = new Set<ReaderGroup>();
  private readonly opened: Partition[] = [];
  private nextInTurn = 0;
  /** The partitions that have messages in each commit that is awaited. */
  private readonly unsynced = new Map<number, Partition[]>();

  constructor(id: number, declaration: QueueDeclaration, settings: QueueSettings, services: Services) {
    super(id, declaration, settings, services);
    this.streamSettings = settings.stream as StreamSettings;
    this.retention = new Retention(this, services);
  }

  /** They are made at first use, so that a start can hand over the stored ones before. */
  get partitions(): readonly Partition[] {
    for (let number = 0; this.tracks.length < this.streamSettings.partitions; number++) {
      if (!this.opened[number])
        this.adopt(this.services.createTrack(sideTrackId(this.id, Role.partition, number), true));
    }
    return this.opened;
  }

  get waitingCount(): number {
    return this.readyCount;
  }

  protected get readyTracks(): readonly Track[] {
    return this.tracks;
  }

  configure(settings: QueueSettings): void {
    const before = this.streamSettings.partitions;
    this.settings = settings;
    this.streamSettings = settings.stream as StreamSettings;
    for (const track of this.tracks) track.hints.codec = CODEC_NAMES.indexOf(this.streamSettings.compression);
    if (this.tracks.length > 0) this.retention.wake();
    for (const group of this.streamSettings.partitions > before ? this.readers : []) {
      if (group.reading?.partition === undefined) group.addPartitions(this.partitions.slice(before));
    }
    for (const consumer of this.consumers.list()) consumer.queueConfigured();
  }

  /** Takes over a partition's track. */
  adopt(track: Track): void {
    track.hints.codec = CODEC_NAMES.indexOf(this.streamSettings.compression);
    this.opened[sideNumberOf(track)] = new Partition(track);
    this.tracks.push(track);
    this.retention.wake();
  }

  /** After its tracks are adopted. */
  restoreGroup(stored: StoredGroup, retryTracks: readonly Track[]): void {
    const { positions, deliveredBelow } = stored;
    const cursors = this.partitions.map((partition, number) => {
      const { tail, redeliverBelow } = partition.track;
      const [position = 0, delivered = 0] = [positions[number], deliveredBelow[number]];
      return new Cursor(partition, Math.min(position, tail), Math.min(delivered, tail), redeliverBelow);
    });
    this.addReader(stored.name, cursors).restore(stored, retryTracks);
  }

  // Messages come in. A stream stores them all, refuses none, and shows only what is synced.

  mayStoreDurably(): boolean {
    return true;
  }

  hasRoomFor(): boolean {
    return true;
  }

  wouldRefuseAny(): boolean {
    return false;
  }

  /** What a group has parked goes back to that group, and not into the log. */
  accept(message: Message): boolean {
    const name = this.groups.size > 0 ? parkedBy(message, this.name) : undefined;
    const parker = name === undefined ? undefined : this.groups.get(name);
    this.traffic.published++;
    this.services.tracer?.ready(this, message);
    if (parker) parker.openRetries().redrive(message);
    else this.append(message);
    return true;
  }

  /** A letter that version 0.2.0 parked names no group, so its parking queue has to tell. */
  redriven(letter: Message, from: string): Message | undefined {
    const name =
      parkedBy(letter, this.name) ??
      [...this.groups.keys()].find((each) => parkingQueueOf(this.name, each) === from);
    return name !== undefined && this.groups.has(name) ? withGroup(letter, name) : undefined;
  }

  // Messages go out.

  subscribe(consumer: Consumer, request: ConsumeRequest): Subscription {
    const { subject } = request;
    const unsupported =
      (consumer.noAck && 'automatic acknowledgement') || (request.sharedPrefetch > 0 && 'global qos');
    if (unsupported)
      throw new BrokerError('NOT_IMPLEMENTED', `${unsupported} not supported by stream queues: ${subject}`);
    if (request.prefetch === 0) throw preconditionFailed(`consumer prefetch count is not set for ${subject}`);
    const { partitions } = this.streamSettings;
    const reading = parseReading(request.arguments, subject, partitions, this.services.context.clock);
    this.assertNotExclusive(consumer, request);
    if (reading.retryPlan) request.authoriseParking(parkingQueueOf(this.name, reading.group as string));
    const known = reading.group === undefined ? undefined : this.groups.get(reading.group);
    const group = known ?? this.openGroup(reading);
    const member = group.join(consumer, reading);
    const slot = this.consumers.add(consumer);
    return {
      isActive: () => group.isActive(member),
      resume: () => group.resume(member),
      cancel: () => {
        if (this.consumers.remove(slot)) group.leave(member);
      },
    };
  }

  setPaused(isPaused: boolean): void {
    this.isPaused = isPaused;
    this.wakeReaders();
  }

  /** Forgets a group and its positions. */
  removeReader(group: ReaderGroup): void {
    this.readers.delete(group);
    if (group.name !== undefined && this.groups.delete(group.name))
      this.services.saveState(groupKey(this.id, group.name), undefined);
    group.retire();
    if (group.name !== undefined) this.retention.wake();
  }

  assertCanHavePartitions(count: number): void {
    const { partitions } = this.streamSettings;
    this.assertRoomForCursors(count, 0);
    if (count < partitions)
      throw preconditionFailed(
        `stream '${this.name}' has ${partitions} partitions, and the count cannot be lowered`,
      );
  }

  assertPartition(number: number | undefined): void {
    const { partitions } = this.streamSettings;
    if ((number ?? 0) >= partitions)
      throw preconditionFailed(`stream '${this.name}' has the partitions 0 to ${partitions - 1}`);
  }

  // What an operator reads.

  counts(): QueueCounts {
    const ready = this.readyCount;
    const { partitions } = this.streamSettings;
    return {
      total: ready,
      ready,
      unacknowledged: this.outCount,
      partitions,
      consumerGroups: this.groups.size,
    };
  }

  partitionStatus(): PartitionStatus[] {
    return this.partitions.map(({ number, first, end, track }) => ({
      partition: number,
      firstOffset: first,
      nextOffset: end,
      messages: track.readyCount,
      storedBytes: track.storedBytes,
    }));
  }

  /** The synced messages, as a reader would get them. */
  browse({
    bookmark,
    count,
    start = 'first',
    partition: only,
  }: BrowseRequest): Page<BrowsedMessage, Bookmark> {
    const stretches = this.partitionsOrOne(only).map((partition) => {
      const { number, track, end } = partition;
      const key = `p${number}`;
      return { key, rank: 0, track, from: bookmark[key] ?? partition.seek(start), end };
    });
    return browseTracks(stretches, count, (track, offset) => ({
      content: withPosition(this.services.editor, track.content(offset), sideNumberOf(track), offset),
      isRedelivered: false,
    }));
  }

  /** Retention may have dropped what a reader still has. */
  owns({ settler, track, position }: TrackDelivery): boolean {
    if (!(settler instanceof ReaderGroup) || settler.stream !== this) return false;
    return roleOf(track) !== Role.partition || track.isReady(position);
  }

  /** A group's copy has the headers of its place already. */
  override readDelivered(ref: TrackDelivery): StoredMessage {
    const { track, position } = ref;
    const stored = super.readDelivered(ref);
    if (roleOf(track) !== Role.partition) return stored;
    return {
      ...stored,
      content: withPosition(this.services.editor, stored.content, sideNumberOf(track), position),
    };
  }

  /** Only its groups have pending messages. */
  async listPending(): Promise<Page<PendingMessage, DueKey>> {
    return { messages: [] };
  }

  async cancelPending(): Promise<number> {
    return 0;
  }

  parkingRoutes(): ParkingRoute[] {
    return Array.from(this.groups, ([group, { reading }]) => ({
      queue: parkingQueueOf(this.name, group),
      group,
      isInUse: reading?.retryPlan !== undefined,
    }));
  }

  /** A stream never expires. */
  markUsed(): void {}

  protected stopParts(): void {
    this.retention.stop();
    for (const group of this.readers) {
      if (this.isDeleted) this.removeReader(group);
      else group.stop();
    }
  }

  protected deleteMessages(): void {
    this.services.tracer?.purged(this);
    for (const track of this.tracks) track.retire();
  }

  private append(message: Message): void {
    const { commits } = this.services;
    const { round } = commits;
    const partition = this.partitionFor(message);
    this.retention.appended++;
    if (!partition.append(message, round) || this.unsynced.get(round)?.push(partition)) return;
    this.unsynced.set(round, [partition]);
    commits.afterCommit(() => this.noteSynced(round));
  }

  private partitionFor(message: Message): Partition {
    const { partitions } = this;
    const key = partitions.length > 1 ? headerKey(message, PARTITION_KEY) : undefined;
    const number = key === undefined ? this.nextInTurn++ : crc32(Buffer.from(key, 'latin1'));
    if (this.nextInTurn === partitions.length) this.nextInTurn = 0;
    return partitions[number % partitions.length] as Partition;
  }

  private partitionsOrOne(only: number | undefined): Partition[] {
    this.assertPartition(only);
    return this.partitions.filter(({ number }) => (only ?? number) === number);
  }

  private noteSynced(round: number): void {
    const partitions = this.unsynced.get(round) ?? [];
    for (const partition of partitions) partition.noteSynced(round);
    this.unsynced.delete(round);
    this.wakeReaders(partitions);
    this.retention.wake();
  }

  private wakeReaders(partitions?: readonly Partition[]): void {
    for (const group of this.readers) group.wake(partitions);
  }

  private openGroup({ group: name, partition: only, start }: StreamReading): ReaderGroup {
    if (name !== undefined && this.groups.size >= MOST_GROUPS)
      throw preconditionFailed(`cannot add group '${name}': a stream has at most ${MOST_GROUPS} groups`);
    if (only === undefined) this.assertRoomForCursors(this.streamSettings.partitions, 1);
    const cursors = this.partitionsOrOne(only).map(
      (partition) => new Cursor(partition, partition.seek(start)),
    );
    const group = this.addReader(name, cursors);
    group.save();
    return group;
  }

  private addReader(name: string | undefined, cursors: Cursor[]): ReaderGroup {
    const group = new ReaderGroup(this, name, cursors, this.services);
    this.readers.add(group);
    if (name !== undefined) this.groups.set(name, group);
    return group;
  }

  private assertRoomForCursors(partitions: number, newReaders: number): void {
    let readers = newReaders;
    if ((this.readers.size + newReaders) * partitions <= MOST_CURSORS) return;
    for (const { reading } of this.readers) readers += Number(reading?.partition === undefined);
    if (readers * partitions <= MOST_CURSORS) return;
    throw preconditionFailed(
      `stream '${this.name}' cannot have ${readers} groups and lone consumers on ${partitions} partitions: the product is limited to ${MOST_CURSORS}`,
    );
  }
}
