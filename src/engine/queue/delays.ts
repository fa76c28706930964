import { exchangeDelay, requestedDelay } from '../../message/delay.js';
import { type Message, NO_TTL } from '../../message/message.js';
import type { Track } from '../../storage/tracks/track.js';
import type { QueueInfo } from '../port/queue-info.js';
import type { Services } from '../services.js';
import { arrivalIn, encodeArrival, hasOwnDelay } from '../timing/arrival-time.js';
import type { Basis } from '../timing/buckets.js';
import { Timetable, type TimetableServices } from '../timing/timetable.js';
import { Role } from '../tracks/track-ids.js';

/** Where a delayed exchange got a message from. It is kept in the row's `returns`, which such a message never uses. */
export const Origin = { client: 0, queue: 1, durableQueue: 2 } as const;

/** The latest of a message's delays. */
interface Delay {
  due: number;
  basis: Basis;
}

interface DelayingQueue extends QueueInfo {
  makeReady(bucket: Track, position: number, message: Message, isRetried: boolean): void;
}

/** A queue's messages that have arrived, and are not to be delivered yet. */
export class Delays {
  readonly timetable: Timetable;

  constructor(
    private readonly queue: DelayingQueue,
    private readonly services: TimetableServices & Pick<Services, 'intake' | 'tracer'>,
  ) {
    this.timetable = new Timetable(services, queue.id, Role.delayed, {
      due: (bucket, position) => this.release(bucket, position),
      cancelled: (bucket, position) => services.tracer?.ended(queue, bucket.order(position), 'cancelled'),
    });
    this.retime();
  }

  /** The wall clock may have stepped, or the queue's delay changed. */
  retime(): void {
    this.timetable.setShift('wall', -this.services.context.clock.skew);
    this.timetable.setShift('arrival', this.queue.settings.deliverAfter);
  }

  /** Takes an arriving message if it has to wait, and tells whether it did. */
  take(message: Message, isDurable: boolean): boolean {
    const now = message.enqueuedAt;
    const { due, basis } = this.delayOf(message, now, message.hasDelay);
    // A message with no delay left must still wait behind delayed ones that are overdue.
    if (due === now && this.timetable.index.earliest > now) return false;

    const waiting = message.copyAt(due);
    waiting.ttl = encodeArrival(now, message.hasDelay);
    if (this.queue.settings.obeysExchangeDelay)
      waiting.returns = message.isRepublished ? Origin.queue + Number(message.isPersistent) : Origin.client;
    this.services.tracer?.delayed(this.queue, message, due);
    this.wait(waiting, basis, isDurable);
    return true;
  }

  private delayOf(message: Message, arrival: number, heedsHeaders: boolean): Delay {
    const { deliverAfter, obeysExchangeDelay } = this.queue.settings;
    const { clock } = this.services.context;
    const { at, after } = heedsHeaders ? requestedDelay(message) : { at: 0, after: 0 };
    const wait = obeysExchangeDelay ? Math.max(after, exchangeDelay(message)) : after;
    const due = arrival + Math.max(wait, deliverAfter);
    if (at > 0 && clock.fromWall(at) > due) return { due: clock.fromWall(at), basis: 'wall' };
    return { due, basis: deliverAfter > wait ? 'arrival' : 'steady' };
  }

  private wait(message: Message, basis: Basis, isDurable: boolean): void {
    const { clock } = this.services.context;
    if (basis === 'wall') message.enqueuedAt = clock.toWall(message.enqueuedAt);
    this.timetable.add(message, isDurable, clock.now(), basis);
  }

  /** Makes a due message ready, and starts its TTL. If a policy or the wall clock has made it due later, it waits again. */
  private release(bucket: Track, position: number): void {
    const { queue, services } = this;
    const message = services.editor.clone(bucket.content(position));
    const arrival = arrivalIn(bucket, position);
    const delay = arrival && this.delayOf(message, arrival, hasOwnDelay(bucket, position));
    message.returns = bucket.returns(position);
    if (delay && delay.due > services.context.clock.now()) {
      message.order = bucket.order(position);
      message.ttl = bucket.ttl(position);
      message.enqueuedAt = delay.due;
      bucket.settle(position, false);
      this.retime();
      this.wait(message, delay.basis, bucket.isDurable);
      return;
    }
    if (queue.settings.obeysExchangeDelay) message.ttl = NO_TTL;
    queue.makeReady(bucket, position, services.intake.stamp(message), false);
  }
}
