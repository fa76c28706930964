import type { DeadLetterFormat } from '../../engine/dead-letters/format.js';
import type { Receiver } from '../../engine/port/consumer.js';
import type { ClientIdentity, Ending, QueueTracer } from '../../engine/port/tracer.js';
import type { Queue } from '../../engine/queue/message-queue.js';
import type { Content } from '../../message/content.js';
import { keyOfText, messageIdKey } from '../../message/keys.js';
import type { Message } from '../../message/message.js';
import type { Track } from '../../storage/tracks/track.js';
import type { Vhost } from '../vhost.js';
import type { PlainStep, Route, Step, Story } from './events.js';
import { Firehose } from './firehose.js';
import { type Copy, Lives } from './lives.js';

const MOST_QUEUES_LISTED = 20;

/** It is asked who it is only while its vhost is traced. */
export interface Sender {
  identify(): ClientIdentity;
}

/** Turns what happens in a traced vhost into the firehose and the lives of messages. */
export class Tracer implements QueueTracer {
  private readonly lives: Lives;
  private readonly firehose: Firehose;

  constructor(private readonly vhost: Vhost) {
    this.lives = new Lives(vhost.context.budget);
    this.firehose = new Firehose(vhost);
  }

  story(messageId: string): Story | undefined {
    return this.lives.story(keyOfText(messageId));
  }

  close(): void {
    this.lives.close();
  }

  /** A move has no sender, and is reported by `moved`. */
  published(message: Message, queues: readonly Queue[], sender: Sender | undefined): void {
    if (!sender) return;
    const client = sender.identify();
    this.note(message, { event: 'published', ...client, ...routeOf(message, queues) });
    this.firehose.published(message, queues, client);
  }

  forwarded(message: Message, queues: readonly Queue[]): void {
    this.note(message, { event: 'forwarded', ...routeOf(message, queues) });
  }

  deadLettered(format: DeadLetterFormat, letter: Message, queues: readonly Queue[]): void {
    const event = format.parksIn === undefined ? 'dead_lettered' : 'parked';
    this.note(letter, { event, queue: format.queueName, ...routeOf(letter, queues) });
  }

  dropped(letter: Message): void {
    this.note(letter, { event: 'dropped' });
  }

  moved(queue: Queue, track: Track, position: number, content: Content, to: Queue, user: string): void {
    this.left(queue, track, position);
    this.note(content, { event: 'moved', queue: queue.name, destination: to.name, user });
  }

  turnedAway(queue: Queue, message: Message, event: 'duplicate' | 'refused'): void {
    this.note(message, { event, queue: queue.name });
  }

  ready(queue: Queue, message: Message): void {
    this.place(message, queue, message.order, false);
  }

  delayed(queue: Queue, message: Message, until: number): void {
    this.note(message, {
      event: 'delayed',
      queue: queue.name,
      until: this.vhost.context.clock.dateOf(until),
    });
    this.place(message, queue, message.order, false);
  }

  /** The message becomes ready under a new order. */
  due(queue: Queue, bucket: Track, position: number, content: Content): void {
    this.left(queue, bucket, position);
    this.note(content, { event: 'due', queue: queue.name });
  }

  delivered(
    queue: Queue,
    track: Track,
    position: number,
    content: Content,
    receiver: Receiver,
    redelivered: boolean,
  ): void {
    this.read(queue, content, receiver, redelivered);
    if (receiver.identify && !receiver.noAck) this.place(content, queue, track.order(position), true);
    else this.left(queue, track, position);
  }

  read(queue: Queue, content: Content, receiver: Receiver, redelivered: boolean): void {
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

  putBack(queue: Queue, track: Track, position: number): void {
    this.cameBack(queue, track, position, { event: 'requeued', queue: queue.name });
  }

  retrying(queue: Queue, track: Track, position: number, until: number): void {
    this.cameBack(queue, track, position, {
      event: 'retrying',
      queue: queue.name,
      until: this.vhost.context.clock.dateOf(until),
    });
  }

  ended(queue: Queue, track: Track, position: number, how: Ending): void {
    const copy = this.lives.copyAt(queue, track.order(position));
    if (copy) this.end(copy, how);
  }

  held(queue: Queue, letter: Message): void {
    this.note(letter, { event: 'held', queue: queue.name });
    this.place(letter, queue, letter.order, false);
  }

  left(queue: Queue, track: Track, position: number): void {
    const copy = this.lives.copyAt(queue, track.order(position));
    if (copy) this.lives.remove(copy);
  }

  purged(queue: Queue): void {
    for (const copy of this.lives.copiesIn(queue))
      if (!copy.isOut) this.end(copy, queue.isDeleted ? 'queue_deleted' : 'purged');
  }

  private cameBack(queue: Queue, track: Track, position: number, step: Step): void {
    const copy = this.lives.copyAt(queue, track.order(position));
    if (copy && queue.isDeleted) this.end(copy, 'queue_deleted');
    // A redrive also puts back what it passes over, which was never out.
    else if (copy?.isOut) {
      copy.isOut = false;
      this.add(copy.life.id, step);
    }
  }

  private end(copy: Copy, event: PlainStep): void {
    this.lives.remove(copy);
    this.add(copy.life.id, { event, queue: copy.queue.name });
  }

  private note(content: Content, step: Step): void {
    const id = messageIdKey(content);
    if (id !== undefined) this.add(id, step);
  }

  private place(content: Content, queue: Queue, order: number, isOut: boolean): void {
    const id = messageIdKey(content);
    if (id !== undefined) this.lives.place(id, queue, order, isOut);
  }

  private add(id: string, step: Step): void {
    const { clock } = this.vhost.context;
    this.lives.add(id, { at: clock.dateOf(clock.now()), ...step });
  }
}

function routeOf(content: Content, queues: readonly Queue[]): Route {
  return {
    exchange: content.exchange(),
    routing_key: content.routingKey(),
    queues: queues.slice(0, MOST_QUEUES_LISTED).map(({ name }) => name),
    queue_count: queues.length,
  };
}
