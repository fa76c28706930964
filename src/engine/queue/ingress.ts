import { type QueueSettings, UNLIMITED } from '../../arguments/queue-settings.js';
import type { Message } from '../../message/message.js';
import type { QueueHost } from '../services.js';
import type { Queue } from './message-queue.js';
import { deduplicationId } from './seen-ids.js';

/** Decides what becomes of a message that reaches a queue: a duplicate, refused, set aside or ready. */
export class Ingress {
  dropsHead = false;
  refusesOverflow = false;
  /** Whether some are not ready at once, or are duplicates. */
  private areScreened = false;

  constructor(
    private readonly queue: Queue,
    private readonly host: QueueHost,
  ) {}

  /** Whether a message that arrives now may be acknowledged within moments. */
  get arePrompt(): boolean {
    return this.queue.consumers.size > 0 && !this.areScreened;
  }

  configure(settings: QueueSettings): void {
    const { stream, maxLength, maxBytes, deliverAfter, obeysExchangeDelay, deduplicationWindow } = settings;
    const isLimited = !stream && (maxLength !== UNLIMITED || maxBytes !== UNLIMITED);
    this.dropsHead = isLimited && settings.overflow === 'drop-head';
    this.refusesOverflow = isLimited && !this.dropsHead;
    this.areScreened =
      deliverAfter > 0 || obeysExchangeDelay || deduplicationWindow > 0 || stream !== undefined;
  }

  /** Whether the message may come to rest on disk, here or as a dead letter, and so its confirm has to wait. */
  mayStoreDurably(message: Message): boolean {
    return this.storesDurably(message) || (message.isPersistent && this.queue.deadLetters !== undefined);
  }

  /** A queue that refuses publishes also counts what it has set aside, or it would take any number while consumers fail. */
  wouldOverflow(count: number, bytes: number): boolean {
    const { queue } = this;
    if (queue.stream) return false;
    let allCount = queue.ready.count + count;
    let allBytes = queue.ready.bytes + bytes;
    if (this.refusesOverflow && (queue.delays || queue.retries || queue.deadLetters?.held)) {
      for (const tracks of queue.setAside) {
        allCount += tracks.count;
        allBytes += tracks.bytes;
      }
    }
    return allCount > queue.settings.maxLength || allBytes > queue.settings.maxBytes;
  }

  wouldRefuse(bodySize: number): boolean {
    return this.refusesOverflow && this.wouldOverflow(1, bodySize);
  }

  /** A duplicate needs no room. */
  wouldRefuseNow(message: Message): boolean {
    if (!this.wouldRefuse(message.bodySize)) return false;
    const id = this.deduplicationIdOf(message);
    return id === undefined || !this.queue.seenIds?.has(id, this.host.context.clock.now());
  }

  deduplicationIdOf(message: Message): string | undefined {
    const { settings, name } = this.queue;
    return settings.deduplicationWindow > 0 ? deduplicationId(message, name) : undefined;
  }

  /**
   * Returns false if the queue is full and refuses the message.
   * @param isPromised it was accepted earlier, so there is nobody left to refuse
   */
  take(message: Message, isPromised: boolean): boolean {
    if (this.areScreened || this.refusesOverflow || message.hasDelay)
      return this.examine(message, isPromised);
    this.queue.traffic.published++;
    this.queue.append(message, false, this.storesDurably(message));
    return true;
  }

  /** Apart, since V8 inlines by size, and most queues never come here. */
  private examine(message: Message, isPromised: boolean): boolean {
    const { queue } = this;
    const id = this.deduplicationIdOf(message);
    if (id !== undefined && queue.seenIds?.has(id, message.enqueuedAt)) {
      this.countDuplicate(message);
      return true;
    }
    const isDurable = this.storesDurably(message);
    if (!isPromised && this.wouldRefuse(message.bodySize)) {
      this.refuse(message, isDurable);
      return false;
    }
    queue.traffic.published++;
    if (!this.screen(message, id, isDurable)) queue.append(message, false, isDurable);
    return true;
  }

  private storesDurably(message: Message): boolean {
    const { declaration, settings } = this.queue;
    return declaration.isDurable && (message.isPersistent || settings.isAlwaysPersistent);
  }

  private countDuplicate(message: Message): void {
    this.queue.traffic.duplicates++;
    this.host.traffic.duplicates++;
    this.host.tracer?.turnedAway(this.queue, message, 'duplicate');
  }

  private refuse(message: Message, isDurable: boolean): void {
    const { settings, deadLetters } = this.queue;
    this.host.tracer?.turnedAway(this.queue, message, 'refused');
    if (settings.overflow === 'reject-publish-dlx' && deadLetters?.takes('maxlen'))
      deadLetters.sendRefused(message, isDurable);
    else this.host.traffic.discarded.maxlen++;
  }

  /** Records the id, and tells whether the message has gone elsewhere than among the ready ones. */
  private screen(message: Message, id: string | undefined, isDurable: boolean): boolean {
    const { queue } = this;
    if (queue.stream) {
      this.host.tracer?.ready(queue, message);
      queue.stream.take(message);
      return true;
    }
    const { deduplicationWindow, deliverAfter, obeysExchangeDelay } = queue.settings;
    if (id !== undefined) queue.openSeenIds().add(id, message);
    // A consumer must not act on a message that a crash could forget, since its repeat would get in.
    if (deduplicationWindow > 0 && isDurable) queue.dispatcher.holdUntilSynced(message);
    const mayWait = message.hasDelay || deliverAfter > 0 || obeysExchangeDelay;
    return mayWait && queue.openDelays().take(message, isDurable);
  }
}
