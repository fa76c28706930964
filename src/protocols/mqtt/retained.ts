import { RETAINED_QUEUE } from '../../broker/topology/names.js';
import type { Vhost } from '../../broker/vhost.js';
import type { Queue, RandomAccess, WorkQueue } from '../../engine/port/queue.js';
import { FieldTable } from '../../message/field-table.js';
import { FieldValue } from '../../message/field-value.js';
import { Message } from '../../message/message.js';
import { Property } from '../../message/properties.js';
import { Header } from './headers.js';
import { attributesOf } from './properties.js';
import { MqttError, Reason } from './reasons.js';
import { TopicTree } from './topic-tree.js';
import { TOPIC_EXCHANGE } from './topics.js';

/** The memory of one node of the topic tree. The tree may be as large as the memory budget. */
const BYTES_PER_LEVEL = 256;

/**
 * The latest retained message of each topic. They lie in a durable queue that nothing consumes, so they
 * are stored, expired, counted and backed up as any others are. Only their index is here.
 */
export class RetainedMessages {
  private tree = new TopicTree();
  private indexed: { queue: WorkQueue; messages: RandomAccess } | undefined;
  private prunedAtCount = -1;

  constructor(private readonly vhost: Vhost) {}

  /** Builds the index by reading every retained message. */
  async load(): Promise<void> {
    const { stored } = this;
    if (!stored) return;
    for (let number = stored.firstFrom(0); number < stored.end; number = stored.firstFrom(number + 1)) {
      const loading = stored.load(number, true);
      if (loading) await this.vhost.engine.whileRunning(loading);
      if (!stored.has(number)) continue;
      const content = stored.read(number);
      if (content.exchange() === TOPIC_EXCHANGE) this.replace(content.routingKey(), number);
    }
  }

  /** Call before the message is published. */
  assertRoomFor(message: Message): void {
    const { stored, tree } = this;
    const most = this.vhost.engine.memoryLimit / BYTES_PER_LEVEL;
    if (!stored || tree.size < most || message.bodySize === 0 || tree.get(message.routingKey()) !== undefined)
      return;
    // The index still lists messages that have expired or been purged.
    if (stored.count !== this.prunedAtCount) tree.retain((number) => stored.has(number));
    this.prunedAtCount = stored.count;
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
    if (!this.stored) this.declare();
    this.replace(key, this.stored?.add(message));
  }

  /**
   * Call when the subscription is bound. The returned function copies the retained messages that match to the
   * subscriber's queue. It skips later ones, which reach the queue through the binding.
   */
  replayFor(filterKey: string, qos: number, target: Queue): () => Promise<void> {
    const { vhost, stored } = this;
    const end = stored?.end ?? 0;
    return async () => {
      if (!stored) return;
      for (const number of this.tree.matching(filterKey)) {
        const isDue = number !== undefined && number < end;
        const loading = isDue && stored.has(number) && stored.load(number, false);
        if (loading) await vhost.engine.whileRunning(loading);
        if (target.isDeleted || stored !== this.stored) return;
        if (isDue && stored.has(number)) this.copy(stored, number, qos, target);
        const pause = vhost.engine.yieldIfBusy();
        if (pause) await pause;
      }
    };
  }

  /** The retained queue. It is looked up each time, since an operator may delete it. */
  private get stored(): RandomAccess | undefined {
    const queue = this.vhost.topology.queues.get(RETAINED_QUEUE) as WorkQueue | undefined;
    if (queue !== this.indexed?.queue) {
      this.tree = new TopicTree();
      this.indexed = queue && { queue, messages: queue.randomAccess() };
    }
    return this.indexed?.messages;
  }

  private declare(): void {
    this.vhost.topology.addQueue({
      name: RETAINED_QUEUE,
      isDurable: true,
      isAutoDelete: false,
      arguments: FieldTable.EMPTY,
      owner: undefined,
    });
  }

  private replace(key: string, number: number | undefined): void {
    const { stored, tree } = this;
    const old = tree.get(key);
    if (old !== undefined && stored?.has(old)) stored.remove(old);
    if (number === undefined) tree.delete(key);
    else tree.set(key, number);
  }

  private copy(stored: RandomAccess, number: number, mostQos: number, target: Queue): void {
    const { engine, gate } = this.vhost;
    // Dropped far over `max-stored-bytes`, as dead letters are. Blocking the client would also stop its acks.
    if (gate.isFarOver) {
      engine.traffic.discarded.maxlen++;
      return;
    }
    const content = stored.read(number);
    const properties = content.properties();
    const qos = Math.min(attributesOf(content, false).qos, mostQos);
    const left = stored.expiresAt(number) - engine.clock.now();
    if (left <= 0) return;
    if (Number.isFinite(left)) properties.setText(Property.expiration, `${left}`);
    const headers = properties.headers
      .with(Header.qos, FieldValue.int(qos))
      .with(Header.replayed, FieldValue.bool(true));
    const copy = Message.compose(content.address(), properties.setHeaders(headers), content.body());
    engine.publish(copy.republished(false), [target]);
  }
}
