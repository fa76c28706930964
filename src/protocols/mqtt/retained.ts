import { parseQueueSettings } from '../../arguments/queue-settings.js';
import { RETAINED_QUEUE } from '../../broker/names.js';
import type { Vhost } from '../../broker/vhost.js';
import type { Queue } from '../../engine/queue/message-queue.js';
import { FieldTable } from '../../message/field-table.js';
import { FieldValue } from '../../message/field-value.js';
import { Message, NO_TTL } from '../../message/message.js';
import { Property } from '../../message/properties.js';
import type { Track } from '../../storage/tracks/track.js';
import { Header } from './headers.js';
import { paced } from './pacing.js';
import { traitsOf } from './properties.js';
import { MqttError, Reason } from './reasons.js';
import { TopicTree } from './topic-tree.js';
import { TOPIC_EXCHANGE } from './topics.js';

/** About what a level of the index takes. The index may be as large as the memory budget. */
const BYTES_PER_LEVEL = 256;

/**
 * The latest retained message of each topic. They lie in a durable queue that nothing consumes, so they
 * are stored, expired, counted and backed up as any others are. Only their index is here.
 */
export class RetainedMessages {
  private tree = new TopicTree();
  private indexed: Queue | undefined;
  private prunedAtCount = -1;

  constructor(private readonly vhost: Vhost) {}

  /** Reads them all once. */
  async load(): Promise<void> {
    const { track } = this;
    const readAhead = track?.newReadAhead();
    for (
      let position = track?.nextReady(0) ?? 0;
      track && position < track.tail;
      position = track.nextReady(position)
    ) {
      const loading = track.loadFor(position, readAhead);
      if (loading) await this.vhost.whileRunning(loading);
      if (!track.isReady(position)) continue;
      const content = track.content(position);
      if (content.exchange() === TOPIC_EXCHANGE) this.replace(content.routingKey(), position);
      position++;
    }
  }

  /** Call before the message is published. */
  assertRoomFor(message: Message): void {
    const { track, tree } = this;
    const most = this.vhost.context.budget.limit / BYTES_PER_LEVEL;
    if (!track || tree.size < most || message.bodySize === 0 || tree.get(message.routingKey()) !== undefined)
      return;
    // Those that have expired or been purged are still listed.
    if (track.readyCount !== this.prunedAtCount) tree.retain((position) => track.isReady(position));
    this.prunedAtCount = track.readyCount;
    if (tree.size >= most)
      throw new MqttError(Reason.quota, 'this vhost has as many retained topics as the memory budget allows');
  }

  /** For a message that has just been published. One with no body clears its topic. */
  keep(message: Message): void {
    const key = message.routingKey();
    if (message.bodySize === 0) {
      this.replace(key, undefined);
      return;
    }
    const queue = this.queue ?? this.declare();
    // Its own object, so that an ack from here can never pass for one from a subscriber.
    queue.append(this.vhost.intake.stamp(Message.from(message)), false, true);
    this.replace(key, (this.track as Track).tail - 1);
  }

  /**
   * Call as the subscription is made. What it returns puts a copy of each one that matches in the
   * subscriber's queue, a few at a time. Those that came in between have reached it by its binding.
   */
  replayFor(filterKey: string, qos: number, target: Queue): () => Promise<void> {
    const { vhost, track } = this;
    const end = track?.tail ?? 0;
    return async () => {
      if (!track) return;
      for (const position of this.tree.matching(filterKey)) {
        const isDue = position !== undefined && position < end;
        const loading = isDue && track.isReady(position) && track.load(position, false);
        if (loading) await vhost.whileRunning(loading);
        if (target.isDeleted || track !== this.track) return;
        if (isDue && track.isReady(position)) this.copy(track, position, qos, target);
        const pause = paced(vhost);
        if (pause) await pause;
      }
    };
  }

  /** An operator may delete it at any time. */
  private get queue(): Queue | undefined {
    const queue = this.vhost.topology.queues.get(RETAINED_QUEUE);
    if (queue !== this.indexed) this.tree = new TopicTree();
    this.indexed = queue;
    return queue;
  }

  private get track(): Track | undefined {
    return this.queue?.ready.find(0, true);
  }

  private declare(): Queue {
    const declaration = {
      name: RETAINED_QUEUE,
      isDurable: true,
      isAutoDelete: false,
      arguments: FieldTable.EMPTY,
      owner: undefined,
    };
    return this.vhost.topology.addQueue(declaration, parseQueueSettings(FieldTable.EMPTY, RETAINED_QUEUE));
  }

  private replace(key: string, position: number | undefined): void {
    const { queue, track, tree } = this;
    const old = tree.get(key);
    if (queue && old !== undefined && track?.isReady(old)) {
      this.vhost.tracer?.left(queue, track, old);
      queue.remove(track, track.take(old));
    }
    if (position === undefined) tree.delete(key);
    else tree.set(key, position);
  }

  private copy(track: Track, position: number, mostQos: number, target: Queue): void {
    const { intake, context, gate, traffic } = this.vhost;
    // The same bound as for dead letters. To wait at the gate would hold the acks that make room.
    if (gate.isFarOver) {
      traffic.discarded.maxlen++;
      return;
    }
    const content = track.content(position);
    const properties = content.properties();
    const qos = Math.min(traitsOf(content, false).qos, mostQos);
    if (track.ttl(position) !== NO_TTL) {
      const left = track.expiresAt(position, Number.POSITIVE_INFINITY) - context.clock.now();
      if (left <= 0) return;
      properties.setText(Property.expiration, `${left}`);
    }
    const headers = properties.headers
      .with(Header.qos, FieldValue.int(qos))
      .with(Header.replayed, FieldValue.bool(true));
    const copy = Message.compose(content.address(), properties.setHeaders(headers), content.body());
    intake.publish(copy.republished(false), [target]);
  }
}
