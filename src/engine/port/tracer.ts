import type { Content } from '../../message/content.js';
import type { Message } from '../../message/message.js';
import type { Track } from '../../storage/tracks/track.js';
import type { DeathReason } from '../dead-letters/death-history.js';
import type { Queue } from '../queue/message-queue.js';
import type { Receiver } from './consumer.js';

/** The client behind a publish or a delivery. */
export interface ClientIdentity {
  readonly user: string;
  readonly connection: string;
  readonly channel: number;
  readonly consumer?: string;
}

export type Ending = DeathReason | 'acked' | 'cancelled';

/** What queues report while their vhost is traced. A track and position are those of a message not yet settled. */
export interface QueueTracer {
  turnedAway(queue: Queue, message: Message, why: 'duplicate' | 'refused'): void;
  ready(queue: Queue, message: Message): void;
  delayed(queue: Queue, message: Message, until: number): void;
  due(queue: Queue, bucket: Track, position: number, content: Content): void;
  delivered(
    queue: Queue,
    track: Track,
    position: number,
    content: Content,
    receiver: Receiver,
    isRedelivered: boolean,
  ): void;
  /** A delivery from a stream, which keeps the message. */
  read(queue: Queue, content: Content, receiver: Receiver, isRedelivered: boolean): void;
  putBack(queue: Queue, track: Track, position: number): void;
  retrying(queue: Queue, track: Track, position: number, until: number): void;
  ended(queue: Queue, track: Track, position: number, how: Ending): void;
  held(queue: Queue, letter: Message): void;
  /** It has gone on to other queues, which is reported apart. */
  left(queue: Queue, track: Track, position: number): void;
  purged(queue: Queue): void;
}
