import type { Content } from '../../message/content.js';
import type { Message } from '../../message/message.js';
import type { Receiver, Sender } from './consumer.js';
import type { QueueInfo } from './queue-info.js';

export type DeathReason = 'rejected' | 'expired' | 'maxlen' | 'delivery_limit';
export type Ending = DeathReason | 'acked' | 'cancelled';

export type TracedQueue = Pick<QueueInfo, 'name' | 'isDeleted'>;

/** What the engine reports while its vhost is traced. An `order` finds a message in its queue without reading it. */
export interface EngineTracer {
  published(message: Message, queues: readonly TracedQueue[], sender: Sender): void;
  forwarded(message: Message, queues: readonly TracedQueue[]): void;
  deadLettered(from: string, letter: Message, queues: readonly TracedQueue[], isParked: boolean): void;
  dropped(letter: Message): void;
  moved(queue: TracedQueue, order: number, content: Content, to: TracedQueue, user: string): void;
  turnedAway(queue: TracedQueue, message: Message, why: 'duplicate' | 'refused'): void;
  ready(queue: TracedQueue, message: Message): void;
  delayed(queue: TracedQueue, message: Message, until: number): void;
  due(queue: TracedQueue, order: number, content: Content): void;
  delivered(
    queue: TracedQueue,
    order: number,
    content: Content,
    receiver: Receiver,
    isRedelivered: boolean,
  ): void;
  /** A delivery from a stream, which keeps the message. */
  read(queue: TracedQueue, content: Content, receiver: Receiver, isRedelivered: boolean): void;
  putBack(queue: TracedQueue, order: number): void;
  retrying(queue: TracedQueue, order: number, until: number): void;
  ended(queue: TracedQueue, order: number, how: Ending): void;
  held(queue: TracedQueue, letter: Message): void;
  /** It has gone on to other queues, which is reported apart. */
  left(queue: TracedQueue, order: number): void;
  purged(queue: TracedQueue): void;
}
