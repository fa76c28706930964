import { Deque } from '../base/deque.js';
import type { Confirm } from '../client/channel.js';
import type { RawMessage } from '../client/message.js';
import type { Pending } from './pending-messages.js';

/** `full` is a nack with `requeue` set, by which Leveret says that it has room for the message later and ignores all after it. */
export type Refusal = 'nacked' | 'full' | 'unroutable';

interface Sent {
  readonly item: Pending;
  isAnswered: boolean;
  refusal: Refusal | undefined;
}

/** The publishes of one channel that await a confirm. Answers are passed on in the order of publishing, however they come. */
export class Unconfirmed {
  private readonly sent = new Deque<Sent>();
  /** The publish number of the first in `sent`. */
  private first = 1;
  private lastReturned = 0;
  /** How many more returns can come. Each may cost a search of all of `sent`. */
  private returnsLeft = 0;
  private isDrained = false;

  constructor(
    private readonly stopsAtNack: boolean,
    private readonly onAnswer: (item: Pending, refusal: Refusal | undefined) => void,
  ) {}

  get size(): number {
    return this.sent.length;
  }

  add(item: Pending): void {
    this.sent.push({ item, isAnswered: false, refusal: undefined });
    this.returnsLeft = Math.min(this.returnsLeft + 1, this.size);
  }

  confirm({ deliveryTag, multiple, nack }: Confirm): void {
    const last = Math.min(deliveryTag, this.first + this.size - 1);
    for (let number = Math.max(multiple ? 0 : deliveryTag, this.first); number <= last; number++) {
      const sent = this.sent.at(number - this.first);
      if (sent.isAnswered) continue;
      sent.isAnswered = true;
      if (!nack) continue;
      // A nacked message did reach a queue, so the return that it was matched with belongs to a later identical one.
      if (sent.refusal) this.markReturned(sent.item.outgoing, number);
      sent.refusal = nack.requeue && this.stopsAtNack ? 'full' : 'nacked';
    }
    while (this.sent.first()?.isAnswered) this.shift();
  }

  /**
   * A return has no number, but returns come in order, and each before its confirm. Taking an identical
   * earlier message for it does no harm: that one is refused in its place.
   */
  returned(message: RawMessage): void {
    if (this.isDrained) return;
    if (this.returnsLeft-- === 0) throw new Error('it returned more messages than were sent');
    if (this.markReturned(message, this.lastReturned)) return;
    // The destination has changed its properties, so any with that address and body may be the one.
    const all = Array.from({ length: this.size }, (_, index) => this.sent.at(index));
    const alike = all.filter((sent) => !sent.isAnswered && isAlike(sent.item.outgoing, message));
    if (alike.length === 0) throw new Error('it returned a message that was not sent');
    for (const sent of alike) sent.refusal = 'unroutable';
  }

  /** Passes on the answers that waited for an earlier one, and gives the messages that have none. */
  drain(): Pending[] {
    const unanswered = [];
    this.isDrained = true;
    while (this.size > 0) {
      const { item, isAnswered } = this.shift();
      if (!isAnswered) unanswered.push(item);
    }
    return unanswered;
  }

  private shift(): Sent {
    const sent = this.sent.shift() as Sent;
    this.first++;
    if (sent.isAnswered) this.onAnswer(sent.item, sent.refusal);
    return sent;
  }

  private markReturned(message: RawMessage, after: number): boolean {
    for (let index = Math.max(after + 1 - this.first, 0); index < this.size; index++) {
      const sent = this.sent.at(index);
      const own = sent.item.outgoing;
      if (sent.refusal || !isAlike(own, message) || !own.properties.equals(message.properties)) continue;
      sent.refusal = 'unroutable';
      this.lastReturned = Math.max(this.lastReturned, this.first + index);
      return true;
    }
    return false;
  }
}

function isAlike(a: RawMessage, b: RawMessage): boolean {
  return a.address.equals(b.address) && a.body.equals(b.body);
}
