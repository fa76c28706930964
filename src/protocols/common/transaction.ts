import { preconditionFailed } from '../../base/errors.js';
import type { Outcome } from '../../engine/port/consumer.js';
import type { RoutedMessage } from '../../engine/port/engine.js';
import type { Queue } from '../../engine/port/queue.js';
import type { Message } from '../../message/message.js';
import { MessageEditor } from '../../message/message-editor.js';
import type { BaseChannel } from './base-channel.js';
import type { Deliveries } from './deliveries.js';
import type { Delivery } from './unsettled.js';

/** The memory that an uncommitted message's objects take, beside its bytes. */
const MESSAGE_OVERHEAD = 512;

interface PendingPublish extends RoutedMessage {
  queues: readonly Queue[];
  readonly isMandatory: boolean;
}

/** What a client has published and settled in a transaction since its last commit or rollback. */
export class Transaction {
  private publishes: PendingPublish[] = [];
  private settlements: { delivery: Delivery; outcome: Outcome; from: Deliveries }[] = [];
  private bytes = 0;
  /** Copies each uncommitted message, which would otherwise keep a whole socket read in memory. */
  private copies: MessageEditor | undefined;

  constructor(private readonly channel: BaseChannel) {}

  get publishCount(): number {
    return this.publishes.length;
  }

  get settlementCount(): number {
    return this.settlements.length;
  }

  publish(published: Message, queues: readonly Queue[], isMandatory: boolean): void {
    const cost = published.size + MESSAGE_OVERHEAD;
    this.channel.connection.unfinished.add(cost);
    this.bytes += cost;
    this.copies ??= new MessageEditor();
    this.publishes.push({ message: this.copies.clone(published), queues, isMandatory });
  }

  /** @param from the delivery's channel, since a STOMP transaction spans all the connection's subscriptions */
  settle(delivery: Delivery, outcome: Outcome, from = this.channel.deliveries): void {
    this.settlements.push({ delivery, outcome, from });
  }

  /** Resolves once the commit is durable, with the messages to return. */
  commit(): Promise<Message[]> {
    const { channel, publishes, settlements } = this;
    const late = settlements.find(({ delivery }) => delivery.isSettled)?.delivery;
    if (late)
      throw preconditionFailed(`transaction not applied: delivery ${late.tag} timed out and was requeued`);
    const { engine, topology } = channel.session.vhost;
    // Since its publish, a message's queue may have been deleted, or deleted and declared again.
    const current = (queue: Queue) => (queue.isDeleted ? (topology.replacementOf(queue) ?? []) : queue);
    for (const publish of publishes) {
      if (publish.queues.some((queue) => queue.isDeleted)) publish.queues = publish.queues.flatMap(current);
    }
    const unroutable = publishes.filter(({ queues }) => queues.length === 0);
    const returns = unroutable.filter(({ isMandatory }) => isMandatory).map(({ message }) => message);
    const committed = engine.transact(publishes, channel, () => {
      for (const { delivery, outcome, from } of settlements) from.settle(delivery, outcome);
    });
    for (const { isMandatory } of unroutable) engine.traffic.countUnroutable(isMandatory);
    this.clear();
    return committed.then(() => returns);
  }

  rollback(): void {
    const taken = new Map<Deliveries, Delivery[]>();
    for (const { delivery, from } of this.settlements)
      if (!taken.get(from)?.push(delivery)) taken.set(from, [delivery]);
    for (const [{ unsettled }, deliveries] of taken) unsettled.restore(deliveries);
    this.clear();
  }

  private clear(): void {
    this.channel.connection.unfinished.remove(this.bytes);
    this.bytes = 0;
    this.copies = undefined;
    this.publishes = [];
    this.settlements = [];
  }
}
