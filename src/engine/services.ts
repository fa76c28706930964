import type { Content } from '../message/content.js';
import type { Message } from '../message/message.js';
import type { MessageEditor } from '../message/message-editor.js';
import type { GroupCommit } from '../storage/commits/group-commit.js';
import type { Scratch } from '../storage/scratch/scratch.js';
import type { StorageContext } from '../storage/storage-context.js';
import type { Track } from '../storage/tracks/track.js';
import type { DeathReason } from './dead-letters/death-history.js';
import type { DeadLetterFormat } from './dead-letters/format.js';
import type { QueueTracer } from './port/tracer.js';
import type { VhostTraffic } from './port/traffic.js';
import type { Queue } from './queue/message-queue.js';
import type { GroupState } from './stream/reader-group.js';

/** How fast a vhost moves messages that no client is sending. */
export interface Pace {
  readonly hasRoom: boolean;
  /** Whether so many wait that no more should be dying. */
  readonly isBehind: boolean;
  /** How many messages wait for room. */
  waiting: number;
  /** A step of work has been done. */
  count(): void;
  whenRoom(callback: () => void): void;
}

/** If the queues are full, it is a cheap way to ask whether another try may do better. */
export type Arrival = 'taken' | 'unroutable' | (() => boolean);

/** How a queue hands messages back to its vhost. */
interface QueueIntake {
  /** Makes it the vhost's newest message. */
  stamp(message: Message): Message;
  /**
   * Republishes within the current step, so that the move is one commit. With `canBeHeld`, it returns false
   * and leaves the letter to the caller if a failing or missing plugin has kept it from every queue.
   */
  deadLetter(
    format: DeadLetterFormat,
    content: Content,
    reason: DeathReason,
    wasDurable: boolean,
    canBeHeld: boolean,
  ): boolean;
  /** The same, but nothing happens unless a queue takes it. */
  offerDeadLetter(
    format: DeadLetterFormat,
    content: Content,
    reason: DeathReason,
    wasDurable: boolean,
  ): Arrival;
}

/** What a queue needs from its vhost. */
export interface QueueHost {
  readonly context: StorageContext;
  readonly editor: MessageEditor;
  readonly traffic: VhostTraffic;
  readonly pace: Pace;
  readonly intake: QueueIntake;
  readonly commits: GroupCommit;
  readonly scratch: Scratch;
  readonly isRunning: boolean;
  /** Only while the vhost is traced. */
  readonly tracer: QueueTracer | undefined;
  /** Changes whenever a route may have. */
  readonly routesVersion: number;
  /** True while a transaction is being applied. All that it does has to be in this step. */
  readonly isInTransaction: boolean;
  /** Each is called once before the transaction's step ends. */
  readonly atEndOfTransaction: Set<() => void>;
  createTrack(id: number, isDurable: boolean): Track;
  /** For tracks that belong to no queue. */
  takeQueueId(): number;
  /** Calls `write` once, as the commit that holds the current step is cut. */
  beforeCommit(write: () => void): void;
  /** Stores a stream's group in the next commit. No state removes it. */
  saveGroup(stream: Queue, name: string, state: GroupState | undefined): void;
  warn(facts: object, message: string): void;
  /** The queue has lost its last consumer and is auto-delete, or `x-expires` has passed. */
  deleteUnused(queue: Queue): void;
}
