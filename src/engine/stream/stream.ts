import { crc32 } from 'node:zlib';
import type { StreamReading } from '../../arguments/stream-reading.js';
import type { StreamSettings } from '../../arguments/stream-settings.js';
import { preconditionFailed } from '../../base/errors.js';
import type { Content } from '../../message/content.js';
import { headerKey } from '../../message/keys.js';
import { Literal } from '../../message/literal.js';
import type { Message } from '../../message/message.js';
import type { Track } from '../../storage/tracks/track.js';
import type { Consumer } from '../port/consumer.js';
import type { Queue } from '../queue/message-queue.js';
import type { QueueHost } from '../services.js';
import { Role, sideNumberOf, sideTrackId } from '../tracks/track-ids.js';
import { Cursor } from './cursor.js';
import { parkedBy } from './group-letters.js';
import type { Member } from './member.js';
import { Partition } from './partition.js';
import { type GroupState, ReaderGroup } from './reader-group.js';
import { Retention } from './retention.js';

const PARTITION_KEY = Literal.short('x-partition-key');
const MOST_GROUPS = 1000;
const MOST_CURSORS = 2 ** 16;

/** What makes a queue a stream: its partitions, and the groups that read them. */
export class Stream {
  readonly groups = new Map<string, ReaderGroup>();
  readonly retention: Retention;
  /** The unsettled deliveries of all its readers. */
  outCount = 0;

  /** The groups, and the consumers that are on their own. */
  private readonly readers = new Set<ReaderGroup>();
  private readonly opened: Partition[] = [];
  private openedCount = 0;
  private nextInTurn = 0;
  /** Those that have messages in each commit that is awaited. */
  private readonly unsynced = new Map<number, Partition[]>();

  constructor(
    readonly queue: Queue,
    public settings: StreamSettings,
    private readonly host: QueueHost,
  ) {
    this.retention = new Retention(this, host);
  }

  /** They are made at first use, so that a start can hand over the stored ones before. */
  get partitions(): readonly Partition[] {
    for (let number = 0; this.openedCount < this.settings.partitions; number++) {
      if (!this.opened[number])
        this.adopt(this.host.createTrack(sideTrackId(this.queue.id, Role.partition, number), true));
    }
    return this.opened;
  }

  configure(settings: StreamSettings): void {
    const before = this.settings.partitions;
    this.settings = settings;
    for (const track of this.queue.ready.tracks) track.codec = settings.codec;
    if (this.openedCount > 0) this.retention.wake();
    for (const group of settings.partitions > before ? this.readers : []) {
      if (group.reading?.partition === undefined) group.addPartitions(this.partitions.slice(before));
    }
  }

  adopt(track: Track): void {
    track.codec = this.settings.codec;
    this.opened[sideNumberOf(track)] = new Partition(track);
    this.openedCount++;
    this.queue.ready.tracks.push(track);
    this.retention.wake();
  }

  /** After its tracks are adopted. */
  restoreGroup(name: string, state: GroupState, tracks: readonly Track[]): void {
    const { positions, deliveredBelow } = state;
    const cursors = this.partitions.map((partition, number) => {
      const { tail, redeliverBelow } = partition.track;
      const [position = 0, delivered = 0] = [positions[number], deliveredBelow[number]];
      return new Cursor(partition, Math.min(position, tail), Math.min(delivered, tail), redeliverBelow);
    });
    this.add(name, cursors).restore(state, tracks);
  }

  /** The group that parked this message, if it is one of those that the stream has now. */
  parkerOf(content: Content): ReaderGroup | undefined {
    const name = this.groups.size > 0 ? parkedBy(content, this.queue.name) : undefined;
    return name === undefined ? undefined : this.groups.get(name);
  }

  /** What a group has parked goes back to that group, and not into the log. */
  take(message: Message): void {
    const parker = this.parkerOf(message);
    if (parker) parker.redrive(message);
    else this.append(message);
  }

  join(consumer: Consumer, reading: StreamReading): Member {
    const known = reading.group === undefined ? undefined : this.groups.get(reading.group);
    return (known ?? this.openGroup(reading)).join(consumer, reading);
  }

  /** Forgets a group and its positions. */
  remove(group: ReaderGroup): void {
    this.readers.delete(group);
    if (group.name !== undefined && this.groups.delete(group.name))
      this.host.saveGroup(this.queue, group.name, undefined);
    group.stop();
    group.retries?.retire();
    if (group.name !== undefined) this.retention.wake();
  }

  /** Each reader takes memory for each partition. */
  assertRoomFor(partitions: number, newReaders: number): void {
    let readers = newReaders;
    if ((this.readers.size + newReaders) * partitions <= MOST_CURSORS) return;
    for (const { reading } of this.readers) readers += Number(reading?.partition === undefined);
    if (readers * partitions <= MOST_CURSORS) return;
    throw preconditionFailed(
      `stream '${this.queue.name}' cannot have ${readers} groups and lone consumers on ${partitions} partitions: the product is limited to ${MOST_CURSORS}`,
    );
  }

  wakeReaders(partitions?: readonly Partition[]): void {
    for (const group of this.readers) group.wake(partitions);
  }

  stop(): void {
    this.retention.stop();
    for (const group of this.readers) {
      if (this.queue.isDeleted) this.remove(group);
      else group.stop();
    }
  }

  private append(message: Message): void {
    const { commits } = this.host;
    const partition = this.partitionFor(message);
    this.retention.appended++;
    if (!partition.append(message, commits.round)) return;
    const { round } = commits;
    if (this.unsynced.get(round)?.push(partition)) return;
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

  private noteSynced(round: number): void {
    const partitions = this.unsynced.get(round) ?? [];
    for (const partition of partitions) partition.noteSynced(round);
    this.unsynced.delete(round);
    this.wakeReaders(partitions);
    this.retention.wake();
  }

  private openGroup({ group: name, partition: only, start }: StreamReading): ReaderGroup {
    if (name !== undefined && this.groups.size >= MOST_GROUPS)
      throw preconditionFailed(`cannot add group '${name}': a stream has at most ${MOST_GROUPS} groups`);
    if (only === undefined) this.assertRoomFor(this.settings.partitions, 1);
    const chosen = this.partitions.filter(({ number }) => (only ?? number) === number);
    const group = this.add(
      name,
      chosen.map((partition) => new Cursor(partition, partition.seek(start))),
    );
    group.save();
    return group;
  }

  private add(name: string | undefined, cursors: Cursor[]): ReaderGroup {
    const group = new ReaderGroup(this, name, cursors, this.host);
    this.readers.add(group);
    if (name !== undefined) this.groups.set(name, group);
    return group;
  }
}
