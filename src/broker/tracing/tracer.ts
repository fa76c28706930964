import type { Clock } from '../../base/clock.js';
import type { Receiver, Sender } from '../../engine/port/consumer.js';
import type { Ending, EngineTracer, TracedQueue } from '../../engine/port/tracer.js';
import type { VhostEngine } from '../../engine/vhost-engine.js';
import type { Content } from '../../message/content.js';
import { keyOfText, messageIdKey } from '../../message/keys.js';
import type { Message } from '../../message/message.js';
import type { Vhost } from '../vhost.js';
import type { MessageTrace, PlainStep, Route, Step } from './events.js';
import { Firehose } from './firehose.js';
import { type Copy, Histories } from './histories.js';

const MOST_QUEUES_LISTED = 20;

/** Turns what happens in a traced vhost into the firehose and the histories of messages. */
export class Tracer implements EngineTracer {
  private readonly histories: Histories;
  private readonly firehose: Firehose;

  private readonly clock: Clock;

  constructor(vhost: Vhost, engine: VhostEngine) {
    this.clock = engine.clock;
    this.histories = new Histories(engine.context.budget);
    this.firehose = new Firehose(vhost, engine);
  }

  traceOf(messageId: string): MessageTrace | undefined {
    return this.histories.traceOf(keyOfText(messageId));
  }

  close(): void {
    this.histories.close();
  }

  published(message: Message, queues: readonly TracedQueue[], sender: Sender): void {
    const client = sender.identify();
    this.note(message, { event: 'published', ...client, ...routeOf(message, queues) });
    this.firehose.published(message, queues, client);
  }

  forwarded(message: Message, queues: readonly TracedQueue[]): void {
    this.note(message, { event: 'forwarded', ...routeOf(message, queues) });
  }

  deadLettered(from: string, letter: Message, queues: readonly TracedQueue[], isParked: boolean): void {
    const event = isParked ? 'parked' : 'dead_lettered';
    this.note(letter, { event, queue: from, ...routeOf(letter, queues) });
  }

  dropped(letter: Message): void {
    this.note(letter, { event: 'dropped' });
  }

  moved(queue: TracedQueue, order: number, content: Content, to: TracedQueue, user: string): void {
    this.left(queue, order);
    this.note(content, { event: 'moved', queue: queue.name, destination: to.name, user });
  }

  turnedAway(queue: TracedQueue, message: Message, event: 'duplicate' | 'refused'): void {
    this.note(message, { event, queue: queue.name });
  }

  ready(queue: TracedQueue, message: Message): void {
    this.place(message, queue, message.order, false);
  }

  delayed(queue: TracedQueue, message: Message, until: number): void {
    this.note(message, {
      event: 'delayed',
      queue: queue.name,
      until: this.clock.dateOf(until),
    });
    this.place(message, queue, message.order, false);
  }

  /** The message becomes ready under a new order. */
  due(queue: TracedQueue, order: number, content: Content): void {
    this.left(queue, order);
    this.note(content, { event: 'due', queue: queue.name });
  }

  delivered(
    queue: TracedQueue,
    order: number,
    content: Content,
    receiver: Receiver,
    redelivered: boolean,
  ): void {
    this.read(queue, content, receiver, redelivered);
    if (receiver.identify && !receiver.noAck) this.place(content, queue, order, true);
    else this.left(queue, order);
  }

  read(queue: TracedQueue, content: Content, receiver: Receiver, redelivered: boolean): void {
    const client = receiver.identify?.();
    if (!client) return;
    this.note(content, {
      event: 'delivered',
      queue: queue.name,
      ...client,
      redelivered,
      no_ack: receiver.noAck,
    });
    this.firehose.delivered(content, queue, client, redelivered);
  }

  putBack(queue: TracedQueue, order: number): void {
    this.cameBack(queue, order, { event: 'requeued', queue: queue.name });
  }

  retrying(queue: TracedQueue, order: number, until: number): void {
    this.cameBack(queue, order, {
      event: 'retrying',
      queue: queue.name,
      until: this.clock.dateOf(until),
    });
  }

  ended(queue: TracedQueue, order: number, how: Ending): void {
    const copy = this.histories.copyAt(queue, order);
    if (copy) this.end(copy, how);
  }

  held(queue: TracedQueue, letter: Message): void {
    this.note(letter, { event: 'held', queue: queue.name });
    this.place(letter, queue, letter.order, false);
  }

  left(queue: TracedQueue, order: number): void {
    const copy = this.histories.copyAt(queue, order);
    if (copy) this.histories.remove(copy);
  }

  purged(queue: TracedQueue): void {
    for (const copy of this.histories.copiesIn(queue))
      if (!copy.isOut) this.end(copy, queue.isDeleted ? 'queue_deleted' : 'purged');
  }

  private cameBack(queue: TracedQueue, order: number, step: Step): void {
    const copy = this.histories.copyAt(queue, order);
    if (copy && queue.isDeleted) this.end(copy, 'queue_deleted');
    // A redrive also puts back what it passes over, which was never out.
    else if (copy?.isOut) {
      copy.isOut = false;
      this.add(copy.history.id, step);
    }
  }

  private end(copy: Copy, event: PlainStep): void {
    this.histories.remove(copy);
    this.add(copy.history.id, { event, queue: copy.queue.name });
  }

  private note(content: Content, step: Step): void {
    const id = messageIdKey(content);
    if (id !== undefined) this.add(id, step);
  }

  private place(content: Content, queue: TracedQueue, order: number, isOut: boolean): void {
    const id = messageIdKey(content);
    if (id !== undefined) this.histories.place(id, queue, order, isOut);
  }

  private add(id: string, step: Step): void {
    const { clock } = this;
    this.histories.add(id, { at: clock.dateOf(clock.now()), ...step });
  }
}

function routeOf(content: Content, queues: readonly TracedQueue[]): Route {
  return {
    exchange: content.exchange(),
    routing_key: content.routingKey(),
    queues: queues.slice(0, MOST_QUEUES_LISTED).map(({ name }) => name),
    queue_count: queues.length,
  };
}
