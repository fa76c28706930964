import type { QueueSettings } from '../arguments/queue-settings.js';
import type { Track } from '../storage/tracks/track.js';
import type { Queue, WorkQueue } from './port/queue.js';
import type { QueueDeclaration } from './port/queue-info.js';
import { createDelayQueue, type DelayedExchange } from './queue/delay-queue.js';
import { MessageQueue } from './queue/message-queue.js';
import type { Services } from './services.js';
import { PartitionedStream } from './stream/partitioned-stream.js';
import { groupKey, type StoredGroup } from './stream/stored-group.js';
import { queueIdOf } from './tracks/track-ids.js';

/** Makes a vhost's queues, and is the one place that chooses between a work queue and a stream. */
export class QueueRegistry {
  private readonly byId = new Map<number, MessageQueue | PartitionedStream>();
  private nextId = 1;
  /** Until then, a queue could not tell a duplicate. */
  private hasLoadedIds = false;

  constructor(private readonly services: Services) {}

  takeId(): number {
    return this.nextId++;
  }

  /** @param id that of a stored queue, or by default a new one */
  create(declaration: QueueDeclaration, settings: QueueSettings, id = this.takeId()): Queue {
    const Kind = settings.stream ? PartitionedStream : MessageQueue;
    return this.add(new Kind(id, declaration, settings, this.services));
  }

  /** The hidden queue in which a delayed exchange keeps its messages until they are routed. */
  createDelayQueue(name: string, exchange: DelayedExchange, id: number): WorkQueue {
    return this.add(createDelayQueue(id, name, exchange, this.services, () => this.hasLoadedIds));
  }

  /** Its consumers are cancelled, and its messages go with it. */
  delete({ id }: Queue): void {
    const queue = this.byId.get(id);
    this.byId.delete(id);
    queue?.delete();
  }

  /** Gives each stored track and group to its queue. What has none belonged to a deleted queue. */
  restore(tracks: readonly Track[], groups: readonly StoredGroup[]): void {
    const streamOf = ({ queueId }: StoredGroup) => {
      const queue = this.byId.get(queueId);
      return queue?.kind === 'stream' ? queue : undefined;
    };
    const groupTracks = new Map(groups.filter(streamOf).map(({ retriesId }) => [retriesId, [] as Track[]]));
    for (const track of tracks) {
      const id = queueIdOf(track);
      const queue = this.byId.get(id);
      this.reserve(id);
      if (queue) queue.adopt(track);
      else if (!groupTracks.get(id)?.push(track)) track.retire();
    }
    for (const group of groups) {
      const stream = streamOf(group);
      this.reserve(group.retriesId ?? 0);
      if (stream) stream.restoreGroup(group, groupTracks.get(group.retriesId) ?? []);
      else this.services.saveState(groupKey(group.queueId, group.name), undefined);
    }
  }

  async loadDeduplicationIds(): Promise<void> {
    for (const { seenIds } of this.workQueues()) if (seenIds) await seenIds.load();
    this.hasLoadedIds = true;
  }

  followWallClock(): void {
    for (const { delays } of this.workQueues()) delays?.retime();
  }

  stopAll(): void {
    for (const queue of this.byId.values()) queue.stop();
  }

  private add<Made extends MessageQueue | PartitionedStream>(queue: Made): Made {
    this.byId.set(queue.id, queue);
    this.reserve(queue.id);
    return queue;
  }

  private reserve(id: number): void {
    this.nextId = Math.max(this.nextId, id + 1);
  }

  private workQueues(): MessageQueue[] {
    return [...this.byId.values()].filter((queue) => queue.kind === 'work-queue');
  }
}
