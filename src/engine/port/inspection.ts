// What an operator can read from a queue without changing it.

import type { Start } from '../../arguments/stream-start.js';
import type { Content } from '../../message/content.js';
import type { StoredMessage } from './consumer.js';

/** A page ends early past this, since its bodies are read in one step. */
export const MOST_BYTES_READ = 16 * 1024 * 1024;

/** A count is missing if the queue has not used its feature. */
export interface QueueCounts {
  /** Each message once. In a stream, an unacknowledged one is also ready. */
  readonly total: number;
  readonly ready: number;
  readonly unacknowledged: number;
  readonly delayed?: number | undefined;
  readonly retrying?: number | undefined;
  readonly held?: number | undefined;
  readonly deduplicationIds?: number | undefined;
  readonly busyGroups?: number | undefined;
  readonly partitions?: number;
  readonly consumerGroups?: number;
}

export interface QueueUsage {
  readonly persistentMessages: number;
  readonly transientMessages: number;
  readonly bodyBytes: number;
  readonly readyBodyBytes: number;
  readonly unacknowledgedBodyBytes: number;
  /** An estimate, since queues share blocks. */
  readonly memoryBytes: number;
  readonly diskBytes: number;
}

/** Where the next page begins. Its keys mean something only to the queue that gave it. */
export type Bookmark = Record<string, number>;

export interface BrowseRequest {
  readonly bookmark: Bookmark;
  readonly count: number;
  /** Only a stream takes these two. */
  readonly start?: Start | undefined;
  readonly partition?: number | undefined;
}

export interface BrowsedMessage extends StoredMessage {
  readonly isRedelivered: boolean;
}

export interface Page<Item, Next> {
  readonly messages: Item[];
  /** None on the last page. */
  readonly next?: Next;
}

export interface PendingMessage {
  readonly content: Content;
  readonly state: 'delayed' | 'retrying' | 'held';
  readonly due: number;
  readonly deliveryCount: number;
}

/** Sorts pending messages: by due time, and then by arrival. */
export interface DueKey {
  readonly due: number;
  readonly order: number;
}

/** A queue or a consumer group, whose messages may be delayed, wait for a retry, or be held as dead letters. */
export interface PendingMessages {
  listPending(after: DueKey, count: number): Promise<Page<PendingMessage, DueKey>>;
  /** Drops the delayed and retrying messages with this id, and returns how many there were. */
  cancelPending(messageId: string): Promise<number>;
}
