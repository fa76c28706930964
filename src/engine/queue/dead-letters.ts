import { cutText } from '../../base/cut-text.js';
import type { Content } from '../../message/content.js';
import type { Track } from '../../storage/tracks/track.js';
import { MoveBacklog } from '../background/move-backlog.js';
import type { DeathReason } from '../dead-letters/death-history.js';
import { asRefused, withNewDeathId } from '../dead-letters/death-id.js';
import { DeadLetterFormat } from '../dead-letters/format.js';
import { HeldLetters } from '../dead-letters/held-letters.js';
import type { Arrival, QueueHost } from '../services.js';
import type { Queue } from './message-queue.js';

export const PARKING_SUFFIX = '.dead-letter';
const LONGEST_NAME = 255;

interface Dying {
  track: Track;
  position: number;
  reason: DeathReason;
  mustArrive: boolean;
}

/** The queue that keeps what has used up its retries and has no dead-letter exchange. */
export function parkingQueueName(queue: string): string {
  return cutText(queue, LONGEST_NAME - PARKING_SUFFIX.length) + PARKING_SUFFIX;
}

/** Where a queue's messages go when they die. */
export class DeadLetters {
  readonly backlog: MoveBacklog<Dying>;
  held: HeldLetters | undefined = undefined;
  private format: DeadLetterFormat | undefined = undefined;

  constructor(
    readonly queue: Queue,
    private readonly host: QueueHost,
  ) {
    this.backlog = new MoveBacklog(host, (dying) => this.move(dying));
  }

  /** Whether a message that dies for this reason goes anywhere. */
  takes(reason: DeathReason): boolean {
    const { deadLetterExchange, retryPlan } = this.queue.settings;
    return deadLetterExchange !== undefined || (reason === 'delivery_limit' && retryPlan !== undefined);
  }

  queueConfigured(): void {
    this.format = undefined;
  }

  /** For a message that the full queue did not take. */
  sendRefused(content: Content, wasDurable: boolean): void {
    this.send(this.deduplicates ? asRefused(this.host.editor, content) : content, 'maxlen', wasDurable);
  }

  /** Sends it only if a queue takes it. */
  offer(content: Content, reason: DeathReason, wasDurable: boolean): Arrival {
    if (!this.takes(reason)) return 'unroutable';
    return this.host.intake.offerDeadLetter(this.currentFormat(), content, reason, wasDurable);
  }

  openHeld(): HeldLetters {
    this.held ??= new HeldLetters(this.host, this.queue.id, this);
    return this.held;
  }

  private get deduplicates(): boolean {
    return this.queue.settings.deduplicationWindow > 0;
  }

  /** Returns false only if it can be held, and the plugin of its exchange has failed or the vhost has no room for its copies. */
  private send(content: Content, reason: DeathReason, wasDurable: boolean, canBeHeld = false): boolean {
    return this.host.intake.deadLetter(this.currentFormat(), content, reason, wasDurable, canBeHeld);
  }

  private currentFormat(): DeadLetterFormat {
    const { name, settings, declaration } = this.queue;
    const { deadLetterExchange: exchange, deadLetterRoutingKey: key } = settings;
    this.format ??=
      exchange === undefined
        ? DeadLetterFormat.parking(name, { name: parkingQueueName(name), owner: declaration.owner })
        : new DeadLetterFormat(name, exchange, key);
    return this.format;
  }

  private move({ track, position, reason, mustArrive }: Dying): void {
    const { queue } = this;
    // A policy may have taken the exchange away while the message waited.
    if ((!mustArrive || queue.isDeleted) && !this.takes(reason)) {
      queue.discard(track, position, reason);
      return;
    }
    const { deadLetterExchange, holdsDeadLetters } = queue.settings;
    const mayHold = (mustArrive || holdsDeadLetters || deadLetterExchange === undefined) && !queue.isDeleted;
    const stored = track.content(position);
    const content = this.deduplicates ? withNewDeathId(this.host.editor, stored) : stored;
    track.settle(position, false);
    const hasLeft = mayHold
      ? !this.held?.isWaitingForRoom && this.offer(content, reason, track.isDurable) === 'taken'
      : this.send(content, reason, track.isDurable, !queue.isDeleted);
    if (!hasLeft) this.openHeld().add(content, reason, track.isDurable);
  }
}
