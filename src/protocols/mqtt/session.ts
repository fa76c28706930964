import { createHash } from 'node:crypto';
import type { Timer } from '../../base/timer.js';
import type { SubscriptionOptions } from './subscription-set.js';
import type { Will } from './will.js';

/** In seconds, as MQTT 5 has it. */
export const NEVER_EXPIRES = 0xffffffff;

const QUEUE_PREFIX = 'mqtt-subscription-';
export const QUEUE_SUFFIX = 'qos1';
export const LONGEST_CLIENT_ID = 255 - QUEUE_PREFIX.length - QUEUE_SUFFIX.length;

/** A session's stored record. Its unshared subscriptions are not here: they are the bindings of its queue. */
export interface SessionState {
  clientId: string;
  user: string;
  /** Whether the user was in the catalog. The deletion of a user that only a plugin knows cannot be detected. */
  isUserListed: boolean;
  expiry: number;
  /** Absent while it is connected. */
  leftAt?: number;
  hasQueue: boolean;
  received: number[];
  releasing: number[];
  shares: [queue: string, options: SubscriptionOptions][];
  will?: Will;
  isResetUnheard?: boolean;
}

export interface SessionOwner {
  takeOver(): void;
}

/** An MQTT session. It outlives its connection if its expiry is above zero. */
export class MqttSession {
  /** The name that RabbitMQ gives this queue, which existing permissions and definitions files rely on. */
  readonly queueName: string;
  owner: SessionOwner | undefined = undefined;
  leftAt: number | undefined = undefined;
  hasQueue = false;
  isUserListed = false;
  isStored = false;
  /** Whether it has a record on disk. A session that is not stored still has one if it has a will. */
  hasRecord = false;
  /** A CONNACK has said that no session is present, and the client has sent nothing since. */
  isResetUnheard = false;
  isEnded = false;
  /** The ids of QoS 2 messages from the client that wait for its PUBREL. */
  readonly received = new Set<number>();
  /** The ids of QoS 2 messages to the client that wait for its PUBCOMP. */
  readonly releasing = new Set<number>();
  /** Its shared subscriptions, by their queues. */
  readonly shares = new Map<string, SubscriptionOptions>();
  will: Will | undefined = undefined;
  timer: Timer | undefined = undefined;
  /** The `beforeCommit` callback. It is one function, so that several saves before a commit make one write. */
  write: (() => void) | undefined = undefined;

  constructor(
    readonly clientId: string,
    readonly user: string,
    public expiry: number,
  ) {
    this.queueName = QUEUE_PREFIX + clientId + QUEUE_SUFFIX;
  }

  static restore(state: SessionState): MqttSession {
    const session = new MqttSession(state.clientId, state.user, state.expiry);
    session.leftAt = state.leftAt;
    session.hasQueue = state.hasQueue;
    session.isUserListed = state.isUserListed;
    session.will = state.will;
    session.isResetUnheard = state.isResetUnheard === true;
    session.isStored = session.hasRecord = true;
    for (const id of state.received) session.received.add(id);
    for (const id of state.releasing) session.releasing.add(id);
    for (const [queue, options] of state.shares) session.shares.set(queue, options);
    return session;
  }

  get storageId(): string {
    return `mqtt:${createHash('sha256').update(this.clientId).digest('base64url')}`;
  }

  /** For a connected session, the time at which it would expire if its client left now. */
  expiresAt(now: number): number {
    return this.expiry === NEVER_EXPIRES
      ? Number.POSITIVE_INFINITY
      : (this.leftAt ?? now) + this.expiry * 1000;
  }

  /** Undefined while the client is connected, or if it has no will. */
  get willDueAt(): number | undefined {
    return this.will && this.leftAt !== undefined ? this.leftAt + this.will.delayMs : undefined;
  }

  /** A client that is told of no session reuses packet ids, which must not count as duplicates then. */
  reset(): void {
    this.isResetUnheard = true;
    this.received.clear();
    this.releasing.clear();
  }

  state(): SessionState {
    const { clientId, user, isUserListed, expiry, leftAt, hasQueue, will, isResetUnheard } = this;
    return {
      clientId,
      user,
      isUserListed,
      expiry,
      leftAt,
      hasQueue,
      received: [...this.received],
      releasing: [...this.releasing],
      shares: [...this.shares],
      will,
      isResetUnheard,
    };
  }
}
