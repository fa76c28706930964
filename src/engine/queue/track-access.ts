import { UNLIMITED } from '../../arguments/queue-settings.js';
import type { Content } from '../../message/content.js';
import { Message } from '../../message/message.js';
import type { Track } from '../../storage/tracks/track.js';
import type { RandomAccess } from '../port/queue.js';
import type { TracedQueue } from '../port/tracer.js';
import type { Services } from '../services.js';

interface AccessedQueue extends TracedQueue {
  append(message: Message, isRetried: boolean, isDurable: boolean): void;
  remove(track: Track, position: number): void;
}

/** A message's number is its position in the queue's durable track. */
export class TrackAccess implements RandomAccess {
  constructor(
    private readonly queue: AccessedQueue,
    private readonly track: Track,
    private readonly services: Pick<Services, 'intake' | 'tracer'>,
  ) {}

  get count(): number {
    return this.track.readyCount;
  }

  get end(): number {
    return this.track.tail;
  }

  add(message: Message): number {
    // A new object has no receipt, so that its removal here cannot confirm the publish early.
    this.queue.append(this.services.intake.stamp(Message.from(message)), false, true);
    return this.track.tail - 1;
  }

  has(position: number): boolean {
    return this.track.isReady(position);
  }

  firstFrom(position: number): number {
    return this.track.nextReady(position);
  }

  load(position: number, readsOn: boolean): Promise<void> | undefined {
    return this.track.load(position, readsOn);
  }

  read(position: number): Content {
    return this.track.content(position);
  }

  expiresAt(position: number): number {
    return this.track.expiresAt(position, UNLIMITED);
  }

  remove(position: number): void {
    const { queue, track } = this;
    this.services.tracer?.left(queue, track.order(position));
    queue.remove(track, track.take(position));
  }
}
