import type { ShovelSettings } from '../definitions/shovel-shape.js';

export interface Count {
  remaining: number;
  /** Messages that are counted as moved, though the source may not have read their acks yet. */
  unsure: number;
}

/** What is left of `src-delete-after`. */
export class Countdown {
  private isProbing = false;

  constructor(
    private readonly deleteAfter: ShovelSettings['deleteAfter'],
    private readonly stored: { value: Count | undefined },
  ) {}

  /** Nothing for `queue-length` until the source has been reached. */
  get remaining(): number | undefined {
    const { deleteAfter } = this;
    if (deleteAfter === 'never') return Number.POSITIVE_INFINITY;
    return this.stored.value?.remaining ?? (deleteAfter === 'queue-length' ? undefined : deleteAfter);
  }

  /** Call with the state of the queue at each connection. Gives the number of messages to take. */
  resume({ messageCount, consumerCount }: { messageCount: number; consumerCount: number }): number {
    if (this.deleteAfter !== 'queue-length') return this.remaining as number;
    const before = this.stored.value;
    // A message whose ack was lost is in the queue again.
    let remaining = before ? before.remaining + before.unsure : messageCount;
    // Other consumers may have taken some messages. But a consumer may be our own lost connection, which has yet to give its messages back.
    if (consumerCount === 0) remaining = Math.min(remaining, messageCount);
    else if (before) remaining = Math.max(before.remaining, Math.min(remaining, messageCount));
    this.stored.value = { remaining, unsure: 0 };
    this.isProbing = false;
    return remaining;
  }

  /** @param roundTrip resolves when the source has read all that was sent before the call */
  count(acked: number, roundTrip: () => Promise<unknown>): void {
    if (this.deleteAfter === 'never') return;
    const isLength = this.deleteAfter === 'queue-length';
    const unsure = isLength ? (this.stored.value?.unsure ?? 0) + acked : 0;
    this.stored.value = { remaining: (this.remaining as number) - acked, unsure };
    if (isLength && !this.isProbing) this.confirmAcks(roundTrip).catch(() => {});
  }

  /** The source has closed the channel in good order, and so has had every ack. */
  noteClosed(): void {
    if (this.stored.value?.unsure) this.stored.value = { ...this.stored.value, unsure: 0 };
  }

  private async confirmAcks(roundTrip: () => Promise<unknown>): Promise<void> {
    const { stored } = this;
    this.isProbing = true;
    for (let asked = stored.value?.unsure; asked; asked = stored.value?.unsure) {
      await roundTrip();
      const { remaining, unsure } = stored.value as Count;
      stored.value = { remaining, unsure: Math.max(unsure - asked, 0) };
    }
    this.isProbing = false;
  }
}
