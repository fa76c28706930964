/** What a durable queue with priorities, a TTL and a length limit should do, as plainly as possible. */
export class QueueModel {
  ready = [];
  taken = [];

  constructor(
    readonly limits = { maxPriority: 0, ttl: Number.POSITIVE_INFINITY, maxLength: Number.POSITIVE_INFINITY },
    readonly onDeath = (_entry) => {},
  ) {}

  #arrivals = 0;

  publish({ number, priority, isPersistent }, now) {
    const level = Math.min(priority, this.limits.maxPriority);
    const entry = {
      number,
      priority,
      isPersistent,
      level,
      at: now,
      arrival: this.#arrivals++,
      redelivered: false,
    };
    this.#insert(entry);
  }

  take() {
    const entry = this.ready.shift();
    if (entry) this.taken.push(entry);
    return entry;
  }

  settle(number) {
    return this.taken.splice(
      this.taken.findIndex((entry) => entry.number === number),
      1,
    )[0];
  }

  requeue(number) {
    this.#insert({ ...this.settle(number), redelivered: true }, false);
  }

  expire(now) {
    const isExpired = (entry) => entry.at + this.limits.ttl <= now;
    this.ready.filter(isExpired).forEach(this.onDeath);
    this.ready = this.ready.filter((entry) => !isExpired(entry));
  }

  trim() {
    while (this.ready.length > this.limits.maxLength) {
      const lowest = this.ready.at(-1).level;
      this.onDeath(
        this.ready.splice(
          this.ready.findIndex((entry) => entry.level === lowest),
          1,
        )[0],
      );
    }
  }

  restart(isCrash) {
    for (const { number } of [...this.taken]) this.requeue(number);
    this.ready = this.ready.filter((entry) => entry.isPersistent);
    if (isCrash) for (const entry of this.ready) entry.redelivered = true;
  }

  #insert(entry, shouldTrim = true) {
    const before = this.ready.findLastIndex(
      (other) => other.level > entry.level || (other.level === entry.level && other.arrival < entry.arrival),
    );
    this.ready.splice(before + 1, 0, entry);
    if (shouldTrim) this.trim();
  }
}
