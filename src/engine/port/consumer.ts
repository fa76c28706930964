import type { Requeue } from '../../arguments/retry-plan.js';
import type { Content } from '../../message/content.js';
import type { HeaderEdit } from '../../message/header-edit.js';
import type { Track } from '../../storage/tracks/track.js';
import type { ClientIdentity } from './tracer.js';

/** What a protocol gives a queue to deliver to. */
export interface Consumer {
  readonly noAck: boolean;
  readonly isExclusive: boolean;
  readonly priority: number;
  /** After a false answer the consumer is left alone until `Queue.resume`. */
  hasRoom(): boolean;
  /**
   * Unless `noAck`, the track and position are the reference with which to settle the message.
   * @param headers to be set in what the client gets; they change once this returns
   */
  deliver(
    content: Content,
    isRedelivered: boolean,
    track: Track,
    position: number,
    headers?: HeaderEdit,
  ): void;
  /** For tracing. The broker's own consumers have none. */
  identify?(): ClientIdentity;
  /** A policy has changed the queue's settings. */
  queueConfigured(): void;
  queueDeleted(): void;
}

/** Where the outcome of a delivery goes: to its queue, or to its group in a stream. */
export interface Settler {
  acknowledge(track: Track, position: number): void;
  requeue(track: Track, position: number, how: Requeue): void;
  discard(track: Track, position: number, reason: 'rejected'): void;
}

export type Receiver = Pick<Consumer, 'noAck' | 'deliver' | 'identify'>;
