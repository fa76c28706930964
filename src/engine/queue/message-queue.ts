import { type QueueSettings, UNLIMITED } from '../../arguments/queue-settings.js';
import {
  ACQUIRED_COUNT,
  AT_ONCE,
  DELIVERY_COUNT,
  EXHAUSTED,
  hasUnfailedReturn,
  type Requeue,
  returnsIn,
  tallyAfter,
  withKindOfReturn,
} from '../../arguments/retry-plan.js';
import type { StreamReading } from '../../arguments/stream-reading.js';
import type { Content } from '../../message/content.js';
import type { Json } from '../../message/field-json.js';
import type { FieldTable } from '../../message/field-table.js';
import { HeaderEdit } from '../../message/header-edit.js';
import { type Message, NO_PRIORITY, NO_TTL } from '../../message/message.js';
import type { Track } from '../../storage/tracks/track.js';
import { ConsumerSet, type Subscription } from '../consumer-set.js';
import type { DeathReason } from '../dead-letters/death-history.js';
import type { Consumer, Receiver, Settler } from '../port/consumer.js';
import { Traffic } from '../port/traffic.js';
import type { QueueHost } from '../services.js';
import { Stream } from '../stream/stream.js';
import type { Timetable } from '../timing/timetable.js';
import type { SideTracks } from '../tracks/side-tracks.js';
import { Role, rankFor, readyTrackId, roleOf, sideTrackId } from '../tracks/track-ids.js';
import { DeadLetters } from './dead-letters.js';
import { Delays } from './delays.js';
import { Dispatcher } from './dispatcher.js';
import { Expiry } from './expiry.js';
import { IdleWatch } from './idle-watch.js';
import { Ingress } from './ingress.js';
import { MessageGroups } from './message-groups.js';
import { ReadyMessages } from './ready-messages.js';
import { Retries } from './retries.js';
import { SeenIds } from './seen-ids.js';

export interface QueueDeclaration {
  readonly name: string;
  readonly isDurable: boolean;
  readonly isAutoDelete: boolean;
  readonly arguments: FieldTable;
  /** The session that an exclusive queue belongs to. */
  readonly owner: object | undefined;
  /** The broker has parked a message here whose retries were used up. */
  readonly isParking?: boolean;
  readonly kept?: KeptSettings;
}

/** What a queue keeps from before policies were chosen as in RabbitMQ, because the new choice would drop messages. */
export interface KeptSettings {
  /** By policy key. Null stands for no value. */
  readonly values: Record<string, Json>;
  /** The policies that it had then. */
  readonly policy: string | undefined;
  readonly operatorPolicy: string | undefined;
}

/** A queue's parts, and what happens to a message from when it is ready until it is settled. */
export class Queue implements Settler {
  readonly ready: ReadyMessages;
  readonly consumers: ConsumerSet;
  readonly ingress: Ingress;
  readonly dispatcher: Dispatcher;
  readonly traffic = new Traffic();
  /** What its arguments and policies come to. */
  settings: QueueSettings;
  /** An operator has stopped its deliveries. */
  isPaused = false;
  isDeleted = false;

  // Each part is made when it is first needed, and costs the other queues nothing.
  expiry: Expiry | undefined = undefined;
  deadLetters: DeadLetters | undefined = undefined;
  delays: Delays | undefined = undefined;
  retries: Retries | undefined = undefined;
  seenIds: SeenIds | undefined = undefined;
  groups: MessageGroups | undefined = undefined;
  /** It then has the messages and the readers. Its tracks count as ready, but the dispatcher has none of them. */
  readonly stream: Stream | undefined;

  private countsReturns = false;
  private idleWatch: IdleWatch | undefined;

  constructor(
    readonly id: number,
    public declaration: QueueDeclaration,
    settings: QueueSettings,
    private readonly host: QueueHost,
  ) {
    this.settings = settings;
    this.ready = new ReadyMessages(settings.defaultPriority);
    this.consumers = new ConsumerSet(settings.isSingleActiveConsumer);
    this.ingress = new Ingress(this, host);
    this.dispatcher = new Dispatcher(this, host);
    this.stream = settings.stream && new Stream(this, settings.stream, host);
    this.configure(settings);
  }

  get name(): string {
    return this.declaration.name;
  }

  get timetables(): Timetable[] {
    return [this.delays?.timetable, this.retries?.timetable].filter((each) => each !== undefined);
  }

  /** Whether any is delayed or waits for a retry. */
  get hasTimedMessages(): boolean {
    return this.timetables.some(({ buckets }) => buckets.count > 0);
  }

  /** It is auto-delete, and stays only for its timed messages. */
  get isAbandoned(): boolean {
    return this.idleWatch?.isAbandoned === true;
  }

  get heldLetters(): SideTracks | undefined {
    return this.deadLetters?.held?.tracks;
  }

  /** Its messages that are neither ready nor out: delayed, waiting for a retry, or dead and held. */
  get setAside(): SideTracks[] {
    const held = this.heldLetters;
    return [...this.timetables.map(({ buckets }) => buckets), ...(held ? [held] : [])];
  }

  /** All its messages but those that are out with consumers. */
  get waitingCount(): number {
    return this.setAside.reduce((count, tracks) => count + tracks.count, this.ready.count);
  }

  /** All that hold its messages. */
  get tracks(): Track[] {
    return [...this.ready.tracks, ...this.setAside.flatMap(({ all }) => all)];
  }

  /** New settings also reach the messages that are already there. */
  configure(settings: QueueSettings): void {
    const { retryPlan, groupHeader, deduplicationWindow } = settings;
    const isExpiresNew = !this.idleWatch || settings.expires !== this.settings.expires;
    this.settings = settings;
    this.ingress.configure(settings);
    if (settings.stream) this.stream?.configure(settings.stream);
    this.countsReturns =
      settings.type === 'quorum' ||
      settings.deliveryLimit !== UNLIMITED ||
      retryPlan !== undefined ||
      groupHeader !== undefined;
    if (settings.deadLetterExchange !== undefined || retryPlan) this.openDeadLetters().queueConfigured();
    if (settings.messageTtl !== UNLIMITED) this.openExpiry();
    this.expiry?.queueConfigured();
    this.retries?.queueConfigured();
    this.delays?.retime();
    if (deduplicationWindow > 0) this.seenIds?.wake();
    else this.seenIds?.clear();
    if (groupHeader !== this.groups?.headerName) {
      this.groups?.startOver();
      this.groups = groupHeader === undefined ? undefined : new MessageGroups(groupHeader, this, this.host);
    }
    if (isExpiresNew) this.markUsed();
    for (const consumer of this.consumers.list()) consumer.queueConfigured();
    if (this.ready.tracks.length > 0) this.dispatcher.schedule();
  }

  /** Takes over a track that was found at start-up. */
  adopt(track: Track): void {
    const role = roleOf(track);
    if (role === Role.delayed) this.openDelays().timetable.adopt(track);
    else if (role === Role.retrying) this.openRetries().adopt(track);
    else if (role === Role.held) this.openDeadLetters().openHeld().adopt(track);
    else if (role === Role.partition && this.stream) this.stream.adopt(track);
    else if (role === Role.seen) this.seenIds = new SeenIds(this, this.host, track);
    else {
      this.openExpiry().adopt(this.ready.add(track));
      this.dispatcher.schedule();
    }
  }

  /** Puts a message among the ready ones. */
  append(message: Message, isRetried: boolean, isDurable: boolean): void {
    const { defaultPriority, maxPriority } = this.settings;
    const priority = message.priority === NO_PRIORITY ? defaultPriority : message.priority;
    const rank = rankFor(Math.min(priority, maxPriority), isRetried);
    const track = this.ready.find(rank, isDurable) ?? this.addTrack(rank, isDurable);
    track.append(message);
    this.host.tracer?.ready(this, message);
    if (message.ttl !== NO_TTL || track.dues || (isRetried && this.expiry))
      this.openExpiry().noteAppended(track, message);
    this.dispatcher.run(isRetried ? this.host.context.clock.now() : message.enqueuedAt);
  }

  /** A message that was taken from a bucket has waited long enough. Its copy takes its place. */
  makeReady(bucket: Track, position: number, message: Message, isRetried: boolean): void {
    this.host.tracer?.due(this, bucket, position, message);
    bucket.settle(position, false);
    if (isRetried) this.groups?.noteRetries();
    this.append(message, isRetried, bucket.isDurable);
  }

  /** Gives the next message to `receiver`, and tells whether there was one. Wait for `dispatcher.catchUp` first. */
  get(receiver: Receiver): boolean {
    this.markUsed();
    const track = this.isPaused ? undefined : this.dispatcher.next();
    if (track) this.handOver(track, this.dispatcher.positionIn(track), receiver, true);
    if (this.expiry) this.dispatcher.schedule();
    return track !== undefined;
  }

  /** For a ready message. Groups deliver out of turn, and so have to ask its own count. */
  wasDelivered(track: Track, position: number): boolean {
    if (track.isSideTrack) return true;
    if (!this.groups) return track.wasDelivered(position);
    return position < track.redeliverBelow || track.returns(position) > 0;
  }

  /** Delivers the message that the dispatcher has as the next, and returns the size of its body. */
  handOver(track: Track, position: number, receiver: Receiver, isFetch: boolean): number {
    const isRedelivered = this.wasDelivered(track, position);
    track.take(position);
    track.noteDelivered(position);
    this.groups?.taken(track, position);
    const content = isRedelivered ? this.contentAgain(track, position) : track.content(position);
    this.countDelivery(isFetch, receiver.noAck, isRedelivered);
    this.host.tracer?.delivered(this, track, position, content, receiver, isRedelivered);
    receiver.deliver(content, isRedelivered, track, position);
    if (receiver.noAck) this.remove(track, position, true);
    return content.bodySize;
  }

  countDelivery(isFetch: boolean, noAck: boolean, isRedelivered: boolean): void {
    this.traffic.countDelivery(isFetch, noAck, isRedelivered);
    this.host.traffic.countDelivery(isFetch, noAck, isRedelivered);
  }

  countAcknowledged(): void {
    this.traffic.acknowledged++;
    this.host.traffic.acknowledged++;
  }

  acknowledge(track: Track, position: number): void {
    this.countAcknowledged();
    this.host.tracer?.ended(this, track, position, 'acked');
    // What a transaction made of the message is not durable yet, so its ack earns no early confirm.
    this.remove(track, position, !this.host.isInTransaction);
  }

  /** A client gives a message back, which counts towards the delivery limit. */
  requeue(track: Track, position: number, how: Requeue = 'requeue'): void {
    if (!this.countsReturns || this.isDeleted || how === 'requeue-excused') {
      this.putBack(track, position);
      return;
    }
    const tally = withKindOfReturn(track.returns(position), how);
    const { deliveryLimit, retryPlan, type } = this.settings;
    const wait = returnsIn(tally) >= deliveryLimit ? EXHAUSTED : (retryPlan?.(how, tally) ?? AT_ONCE);
    // RabbitMQ 4.3 would have counted fewer failures, and so would still have the message.
    if (wait === EXHAUSTED)
      this.discard(track, position, 'delivery_limit', type === 'quorum' && hasUnfailedReturn(tally));
    else if (wait !== AT_ONCE) this.openRetries().add(track, position, wait);
    else {
      track.setReturns(position, tallyAfter(tally, false));
      this.putBack(track, position);
    }
  }

  putBack(track: Track, position: number): void {
    this.host.tracer?.putBack(this, track, position);
    if (this.isDeleted) {
      this.remove(track, position);
      return;
    }
    track.putBack(position);
    this.expiry?.notePutBack(track, position);
    this.groups?.putBack(track, position);
    this.dispatcher.schedule();
  }

  /** Settles a taken message. */
  remove(track: Track, position: number, isAcknowledged = false): void {
    track.settle(position, isAcknowledged);
    this.groups?.settled(track, position);
  }

  /**
   * Removes a taken message, and dead-letters it if the queue is set to.
   * @param mustArrive it is held here until a queue takes it, whatever the queue is set to
   */
  discard(track: Track, position: number, reason: DeathReason, mustArrive = false): void {
    this.host.tracer?.ended(this, track, position, reason);
    if ((mustArrive || this.deadLetters?.takes(reason)) && !this.isDeleted) {
      this.groups?.settled(track, position);
      this.openDeadLetters().backlog.add({ track, position, reason, mustArrive });
    } else {
      this.remove(track, position);
      this.host.traffic.discarded[reason]++;
    }
  }

  /** Deliveries start at the end of the turn, after the protocol has answered. */
  subscribe(consumer: Consumer, reading?: StreamReading): Subscription {
    const member = reading && this.stream?.join(consumer, reading);
    if (this.idleWatch) this.idleWatch.isAbandoned = false;
    this.dispatcher.schedule();
    return Object.assign(this.consumers.add(consumer), { member });
  }

  /** The consumer has room again. */
  resume(subscription: Subscription): void {
    const { member } = subscription;
    if (member) member.group.resume(member);
    else if (this.consumers.resume(subscription)) this.dispatcher.schedule();
  }

  isActive(subscription: Subscription): boolean {
    const { member } = subscription;
    return member ? member.group.isActive(member) : this.consumers.isActive(subscription);
  }

  setPaused(isPaused: boolean): void {
    this.isPaused = isPaused;
    this.dispatcher.schedule();
    this.stream?.wakeReaders();
  }

  unsubscribe(subscription: Subscription, keepsQueue = false): void {
    if (!this.consumers.remove(subscription)) return;
    subscription.member?.group.leave(subscription.member);
    this.markUsed();
    if (this.consumers.size > 0) this.dispatcher.schedule();
    else if (this.declaration.isAutoDelete && !keepsQueue) this.abandon();
  }

  /** Removes all messages that are not out with consumers, and returns how many there were. */
  purge(): number {
    const count = this.waitingCount;
    this.host.tracer?.purged(this);
    for (const track of this.ready.tracks) track.purge();
    for (const timetable of this.timetables) timetable.purge();
    this.heldLetters?.purge();
    this.expiry?.outOfOrder?.clear();
    this.groups?.startOver();
    return count;
  }

  /** Starts the time of `x-expires` again. */
  markUsed(): void {
    if (this.settings.expires === UNLIMITED && !this.idleWatch) return;
    this.idleWatch ??= new IdleWatch(this, this.host);
    this.idleWatch.restart();
  }

  /** Ends deliveries and timers, and returns the consumers that it had. */
  stop(): Consumer[] {
    const parts = [
      this.dispatcher,
      this.deadLetters?.held,
      this.retries,
      this.seenIds,
      this.stream,
      this.idleWatch,
    ];
    for (const part of [...parts, ...this.timetables]) part?.stop();
    return this.consumers.removeAll();
  }

  delete(): void {
    this.isDeleted = true;
    for (const consumer of this.stop()) consumer.queueDeleted();
    this.purge();
    this.seenIds?.clear();
    for (const track of [...this.tracks, this.seenIds?.track]) track?.retire();
  }

  openDelays(): Delays {
    this.delays ??= new Delays(this, this.host);
    return this.delays;
  }

  openSeenIds(): SeenIds {
    const { host, id, declaration } = this;
    this.seenIds ??= new SeenIds(
      this,
      host,
      host.createTrack(sideTrackId(id, Role.seen, 0), declaration.isDurable),
    );
    return this.seenIds;
  }

  /** Its last consumer has left. An exclusive queue is its own client's to give up, with all that it holds. */
  abandon(): void {
    if (this.declaration.owner || !this.hasTimedMessages) this.host.deleteUnused(this);
    else {
      this.idleWatch ??= new IdleWatch(this, this.host);
      this.idleWatch.isAbandoned = true;
      this.idleWatch.restart();
    }
  }

  private addTrack(rank: number, isDurable: boolean): Track {
    const id = readyTrackId(this.id, rank, this.settings.defaultPriority);
    return this.ready.add(this.host.createTrack(id, isDurable));
  }

  private contentAgain(track: Track, position: number): Content {
    const content = track.content(position);
    if (!this.countsReturns) return content;
    const count = returnsIn(track.returns(position));
    const headers = this.settings.type === 'quorum' ? [DELIVERY_COUNT, ACQUIRED_COUNT] : [DELIVERY_COUNT];
    return this.host.editor.withHeaders(
      content,
      new HeaderEdit(
        headers,
        headers.map(() => count),
      ),
    );
  }

  private openExpiry(): Expiry {
    this.expiry ??= new Expiry(this);
    return this.expiry;
  }

  private openDeadLetters(): DeadLetters {
    this.deadLetters ??= new DeadLetters(this, this.host);
    return this.deadLetters;
  }

  private openRetries(): Retries {
    this.retries ??= new Retries(this, this.host);
    return this.retries;
  }
}
