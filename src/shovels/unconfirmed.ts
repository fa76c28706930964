import type { Parcel } from './parcel.js';

/** `full` is a nack with `requeue` set, by which Leveret says that it has room for the message later and ignores all after it. */
export type Refusal = 'nacked' | 'full' | 'unroutable';

interface Sent<Item> {
  readonly item: Item;
  isAnswered: boolean;
  refusal: Refusal | undefined;
}

/** What is published and not yet settled. It leaves in the order of publishing, whatever the order of the confirms. */
export class Unconfirmed<Item extends { readonly parcel: Parcel }> {
  private readonly sent = new Map<number, Sent<Item>>();
  private first = 1;
  private next = 1;
  private lastReturned = 0;

  get size(): number {
    return this.sent.size;
  }

  add(item: Item): void {
    this.sent.set(this.next++, { item, isAnswered: false, refusal: undefined });
  }

  answer(tag: number, isMultiple: boolean, nack: 'nacked' | 'full' | undefined): void {
    const last = Math.min(tag, this.next - 1);
    for (let number = isMultiple ? this.first : tag; number <= last; number++) {
      const sent = this.sent.get(number);
      if (!sent || sent.isAnswered) continue;
      sent.isAnswered = true;
      if (!nack) continue;
      // It did reach a queue, so the return was that of a later twin.
      if (sent.refusal) this.markReturned(sent.item.parcel, number);
      sent.refusal = nack;
    }
  }

  /**
   * A return has no number, but returns come in order, and each before its confirm. Taking an identical
   * earlier message for it does no harm: that one is refused in its place.
   */
  returned(parcel: Parcel): void {
    if (this.markReturned(parcel, this.lastReturned)) return;
    // The far side has changed its properties, so any with that address and body may be the one.
    const alike = [...this.sent.values()].filter(
      (sent) => !sent.isAnswered && isAlike(sent.item.parcel, parcel),
    );
    if (alike.length === 0) throw new Error('it returned a message that was not sent');
    for (const sent of alike) sent.refusal = 'unroutable';
  }

  /** Hands over those at the front that have their answer. */
  settle(take: (item: Item, refusal: Refusal | undefined) => void): void {
    for (let sent = this.sent.get(this.first); sent?.isAnswered; sent = this.sent.get(this.first)) {
      this.sent.delete(this.first++);
      take(sent.item, sent.refusal);
    }
  }

  /** Hands over all that have their answer, and gives the others. */
  drain(take: (item: Item, refusal: Refusal | undefined) => void): Item[] {
    const all = [...this.sent.values()];
    this.sent.clear();
    this.first = this.next;
    for (const { item, isAnswered, refusal } of all) if (isAnswered) take(item, refusal);
    return all.filter(({ isAnswered }) => !isAnswered).map(({ item }) => item);
  }

  private markReturned(parcel: Parcel, after: number): boolean {
    for (let number = Math.max(after + 1, this.first); number < this.next; number++) {
      const sent = this.sent.get(number) as Sent<Item>;
      const own = sent.item.parcel;
      if (sent.refusal || !isAlike(own, parcel) || !own.properties.equals(parcel.properties)) continue;
      sent.refusal = 'unroutable';
      this.lastReturned = Math.max(this.lastReturned, number);
      return true;
    }
    return false;
  }
}

function isAlike(a: Parcel, b: Parcel): boolean {
  return a.routingKey === b.routingKey && a.exchange === b.exchange && a.body.equals(b.body);
}
