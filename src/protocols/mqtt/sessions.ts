import { Timer } from '../../base/timer.js';
import type { Session } from '../../broker/sessions/session.js';
import type { StoredClient } from '../../broker/topology/stored-definitions.js';
import type { Vhost } from '../../broker/vhost.js';
import { AbsentSessions } from './absent-sessions.js';
import { MqttError, Reason } from './reasons.js';
import { MqttSession, type SessionState } from './session.js';
import { Shares } from './shares.js';
import type { SubscriptionOptions } from './subscription-set.js';
import type { Will, WillPublisher } from './will.js';

/** A session with no subscription and no message lasts no longer, so that clients with random ids leave nothing behind. */
const EMPTY_LASTS_MS = 86_400_000;

/** The argument by which the queue of a shared subscription is known. */
export const SHARE_MARK = 'x-mqtt-share';

export interface SessionRequest {
  clientId: string;
  isClean: boolean;
  expiry: number;
}

/** A vhost's MQTT sessions: who has each, and when it ends. */
export class Sessions {
  private readonly byClientId = new Map<string, MqttSession>();
  private readonly shares = new Shares();
  private readonly absent: AbsentSessions;
  private isStopped = false;

  constructor(
    private readonly vhost: Vhost,
    private readonly isKnownUser: (name: string) => boolean,
    private readonly wills: WillPublisher,
  ) {
    this.absent = new AbsentSessions(vhost.engine.memoryLimit / 4);
    for (const { state } of vhost.topology.storedClients.splice(0)) {
      const session = MqttSession.restore(state as SessionState);
      this.byClientId.set(session.clientId, session);
      for (const queue of session.shares.keys()) this.shares.join(queue, session);
    }
  }

  get hasRetainedWill(): boolean {
    return [...this.byClientId.values()].some(({ will }) => will?.isRetained);
  }

  /** Takes up the stored sessions. Those that were connected when the vhost stopped have lost their clients now. */
  start(): void {
    const { vhost } = this;
    if (!this.isRunning) return;
    const now = vhost.engine.clock.now();
    const oldestFirst = [...this.byClientId.values()].sort((a, b) => (a.leftAt ?? now) - (b.leftAt ?? now));
    for (const session of oldestFirst) {
      if (session.leftAt === undefined) this.leave(session);
      else this.watch(session);
    }
    for (const { name, declaration } of vhost.topology.queues.values())
      if (declaration.arguments.get(SHARE_MARK) && !this.shares.has(name)) this.deleteQueue(name);
  }

  /** Closes the connection that has this client id. Another user's is not touched. */
  makeWayFor(user: string, clientId: string): void {
    const known = this.byClientId.get(clientId);
    if (known && known.user !== user) {
      const isOrphan = !known.owner && known.isUserListed && !this.isKnownUser(known.user);
      if (!isOrphan)
        throw new MqttError(Reason.badClientId, 'another user has a session with this client id');
      this.end(known);
    }
    known?.owner?.takeOver();
  }

  /** Call in the same step as `makeWayFor`. */
  open(
    client: Session,
    { clientId, isClean, expiry }: SessionRequest,
    will: Will | undefined,
  ): { session: MqttSession; isPresent: boolean } {
    const { queues } = this.vhost.topology;
    const known = this.byClientId.get(clientId);
    if (known && isClean) this.end(known);

    const session = this.byClientId.get(clientId) ?? new MqttSession(clientId, client.user.name, expiry);
    // Its subscriptions went with the queue, so the client has to hear that it must make them again.
    const hasLostQueue = session.hasQueue && !queues.has(session.queueName);
    if (hasLostQueue) session.hasQueue = false;
    // It may have come from RabbitMQ, with the definitions.
    const isImported = session !== known && queues.has(session.queueName);
    if (isImported && isClean) client.deleteQueue(session.queueName, { ifEmpty: false, ifUnused: true });
    // The end of the session will delete it.
    if (isImported) client.access.require('configure', 'queue', session.queueName);
    if (!isClean && (isImported || session.hasQueue))
      session.hasQueue = client.queueToTakeFrom(session.queueName, 'MQTT') !== undefined;
    session.timer?.cancel();
    this.absent.delete(session);
    Object.assign(session, {
      expiry,
      leftAt: undefined,
      isUserListed: this.isKnownUser(session.user),
    });
    this.byClientId.set(clientId, session);
    this.save(session);
    this.setWill(session, will);
    const isKept = (session === known && !hasLostQueue) || session.hasQueue;
    return { session, isPresent: isKept && !session.isResetUnheard };
  }

  /** Its connection is over. */
  leave(session: MqttSession): void {
    session.owner = undefined;
    if (!this.isRunning) return;
    session.leftAt = this.vhost.engine.clock.now();
    this.save(session);
    this.watch(session);
  }

  /** It goes into the commit that has whatever else this step has changed. */
  save(session: MqttSession): void {
    if (session.expiry === 0 && !session.isStored) return;
    session.isStored = true;
    this.writeRecord(session);
  }

  setWill(session: MqttSession, will: Will | undefined): void {
    if (session.will === will) return;
    session.will = will;
    if (this.vhost.isRunning) this.writeRecord(session);
  }

  addShare(session: MqttSession, queue: string, options: SubscriptionOptions): void {
    this.shares.join(queue, session);
    session.shares.set(queue, options);
    this.save(session);
  }

  /** The last to go takes the queue with it. */
  removeShare(session: MqttSession, queue: string): void {
    session.shares.delete(queue);
    if (this.shares.leave(queue, session)) this.deleteQueue(queue);
    this.save(session);
  }

  stop(): void {
    this.isStopped = true;
    for (const { timer } of this.byClientId.values()) timer?.cancel();
  }

  private get isRunning(): boolean {
    return this.vhost.isRunning && !this.isStopped;
  }

  private writeRecord(session: MqttSession): void {
    session.hasRecord = true;
    session.write ??= () => session.isEnded || saveClient(this.vhost, session.storageId, session.state());
    this.vhost.engine.beforeCommit(session.write);
  }

  private watch(session: MqttSession): void {
    const now = this.vhost.engine.clock.now();
    const isEmpty = !this.needsOwnQueue(session) && this.sharedQueuesOf(session).length === 0;
    const endsAt = Math.min(
      session.expiresAt(now),
      isEmpty ? (session.leftAt ?? now) + EMPTY_LASTS_MS : Number.POSITIVE_INFINITY,
    );
    if (endsAt <= now) {
      this.end(session);
      return;
    }
    if ((session.willDueAt ?? endsAt) <= now) this.publishWill(session);
    session.timer ??= new Timer(
      this.vhost.engine.clock,
      () => this.isRunning && this.vhost.engine.guard(() => this.watch(session)),
    );
    // It looks daily in any case, since its queues may be deleted or emptied.
    session.timer.fireBy(Math.min(endsAt, session.willDueAt ?? endsAt, now + EMPTY_LASTS_MS));
    this.charge(session);
    for (let oldest = this.absent.surplus; oldest; oldest = this.absent.surplus) this.endOrSpare(oldest, now);
  }

  private charge(session: MqttSession): void {
    if (session.leftAt !== undefined && !this.needsOwnQueue(session)) this.absent.add(session);
  }

  /** The budget must not cost a message. Those it spares are one for a queue, so `max-queues` bounds them. */
  private endOrSpare(session: MqttSession, now: number): void {
    this.absent.delete(session);
    if (this.needsOwnQueue(session)) return;
    const kept = this.sharedQueuesOf(session).find((queue) => this.shares.dependsOn(queue, session, now));
    if (kept === undefined) this.end(session);
    else {
      const outlasted = this.shares.spare(kept, session);
      if (outlasted) this.charge(outlasted);
    }
  }

  /** For a subscription, or for a message that came before the last of them ended. */
  private needsOwnQueue({ hasQueue, queueName }: MqttSession): boolean {
    const { topology } = this.vhost;
    const queue = hasQueue && topology.queues.get(queueName);
    if (!queue) return false;
    const [binding] = topology.bindingsTo(queue);
    return binding !== undefined || queue.counts().total > 0;
  }

  private sharedQueuesOf({ shares }: MqttSession): string[] {
    return [...shares.keys()].filter((name) => this.vhost.topology.queues.has(name));
  }

  private end(session: MqttSession): void {
    this.byClientId.delete(session.clientId);
    this.absent.delete(session);
    session.timer?.cancel();
    for (const queue of session.shares.keys()) this.removeShare(session, queue);
    if (session.hasQueue) this.deleteQueue(session.queueName);
    session.isEnded = true;
    if (session.hasRecord) saveClient(this.vhost, session.storageId, undefined);
    this.publishWill(session);
  }

  /** After this step, which may be in the middle of deleting a queue or changing a user. */
  private publishWill(session: MqttSession): void {
    const { will, clientId } = session;
    if (!will) return;
    this.setWill(session, undefined);
    const { vhost, wills } = this;
    queueMicrotask(() => vhost.isRunning && vhost.engine.guard(() => wills.publish(will, clientId)));
  }

  private deleteQueue(name: string): void {
    const queue = this.vhost.topology.queues.get(name);
    if (queue) this.vhost.topology.delete(queue);
  }
}

/** An undefined state removes it. The id has to be short. */
function saveClient({ engine }: Vhost, id: string, state: object | undefined): void {
  engine.saveState(`client:${id}`, state && ({ kind: 'client', id, state } satisfies StoredClient));
}
