/** Running totals of a queue, a channel or a vhost. */
export class Traffic {
  published = 0;
  delivered = 0;
  deliveredNoAck = 0;
  fetched = 0;
  fetchedNoAck = 0;
  redelivered = 0;
  acknowledged = 0;
  /** Publishes that deduplication did not enqueue. */
  duplicates = 0;

  countDelivery(isFetch: boolean, noAck: boolean, isRedelivered: boolean): void {
    if (isFetch) {
      if (noAck) this.fetchedNoAck++;
      else this.fetched++;
    } else if (noAck) this.deliveredNoAck++;
    else this.delivered++;
    if (isRedelivered) this.redelivered++;
  }
}

export class VhostTraffic extends Traffic {
  confirmed = 0;
  /** Unroutable and sent back. These are not among the discarded. */
  returned = 0;
  deadLettered = 0;
  /** Messages that the broker let go of, by the reason. */
  readonly discarded = {
    unroutable: 0,
    rejected: 0,
    expired: 0,
    maxlen: 0,
    delivery_limit: 0,
    dead_letter_unroutable: 0,
    dead_letter_cycle: 0,
    dead_letter_over_limit: 0,
    trace_over_limit: 0,
  };

  countUnroutable(isReturned: boolean): void {
    if (isReturned) this.returned++;
    else this.discarded.unroutable++;
  }
}
