import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from './client.js';
import { Latency, STAMP_SIZE } from './latency.js';
import { Schedule, tickOn } from './pace.js';
import { Pair } from './pair.js';
import type { Plan } from './plan.js';
import type { PhaseName, PhaseReport } from './report.js';
import type { Topology } from './topology.js';

/** A prime, so that the sample does not fall in step with priorities or queues. */
const SAMPLE_STRIDE = 17;
/** With up to this many in flight, waiting for the broker costs far more than timing every message. */
const FEW_IN_FLIGHT = 100;
const PROGRESS_CHECK_MS = 100;

interface Tally {
  time: number;
  published: number;
  confirmed: number;
  delivered: number;
}

/** One measured period of traffic, from connecting until every message has arrived. */
export class Phase {
  private readonly pairs: Pair[];
  private readonly deliveryLatency: Latency;
  private readonly confirmLatency: Latency;
  private onFinished: (() => void) | undefined;

  /** @param count how many messages, or undefined to run for the plan's duration */
  constructor(
    private readonly name: PhaseName,
    private readonly count: number | undefined,
    private readonly plan: Plan,
    private readonly topology: Topology,
    private readonly client: Client,
  ) {
    const stride = plan.rate !== undefined || plan.shape.inFlight <= FEW_IN_FLIGHT ? 1 : SAMPLE_STRIDE;
    this.deliveryLatency = new Latency(stride);
    this.confirmLatency = new Latency(stride);
    this.pairs = topology.pairs.map((queues, index, { length }) => {
      const share = count === undefined ? Number.POSITIVE_INFINITY : Math.ceil((count - index) / length);
      return new Pair(plan.shape, queues, share, () => this.checkFinished());
    });
  }

  async run(): Promise<PhaseReport> {
    await this.connect();
    // A backlog starts to drain on subscribing, so there it is part of the time.
    if (this.name !== 'drain') await this.subscribe();
    const start = this.tally();
    const stopWatching = this.watchProgress();
    const stopPacing = this.pace(start.time);
    try {
      if (this.name === 'drain') await this.subscribe();
      for (const pair of this.pairs) pair.start();
      const timed = this.count === undefined ? await this.runForDuration() : undefined;
      await this.finished();
      const total = this.tally();
      // The last delayed acks have their timers already, which fire before this one.
      if (this.plan.shape.ackDelay > 0) await sleep(this.plan.shape.ackDelay);
      return this.report(timed?.from ?? start, timed?.to ?? total, total);
    } finally {
      stopPacing?.();
      stopWatching();
    }
  }

  private async connect(): Promise<void> {
    const { name, client } = this;
    const timesDeliveries = name === 'flow' && this.plan.shape.size >= STAMP_SIZE;
    for (const pair of this.pairs) {
      if (name !== 'drain') await pair.addPublisher(client, this.topology.exchange, this.confirmLatency);
      if (name !== 'fill') await pair.addConsumer(client, timesDeliveries ? this.deliveryLatency : undefined);
    }
  }

  private async subscribe(): Promise<void> {
    await Promise.all(this.pairs.map((pair) => pair.consumer?.subscribe()));
  }

  /** The pairs take turns, so that together they keep the rate. */
  private pace(start: number): (() => void) | undefined {
    const { pairs } = this;
    if (this.plan.rate === undefined || this.name === 'drain') return undefined;
    const intervalMs = 1000 / this.plan.rate;
    for (const [index, { publisher }] of pairs.entries()) {
      if (publisher) publisher.schedule = new Schedule(start + index * intervalMs, intervalMs * pairs.length);
    }
    return tickOn(new Schedule(start, intervalMs), () => {
      for (const pair of pairs) pair.advance();
    });
  }

  private async runForDuration(): Promise<{ from: Tally; to: Tally }> {
    const options = { signal: this.client.ended };
    await sleep(this.plan.warmupMs, undefined, options);
    this.deliveryLatency.reset();
    this.confirmLatency.reset();
    const from = this.tally();
    await sleep(this.plan.durationMs, undefined, options);
    for (const pair of this.pairs) pair.stop();
    return { from, to: this.tally() };
  }

  private finished(): Promise<void> {
    const { ended } = this.client;
    ended.throwIfAborted();
    return new Promise((resolve, reject) => {
      ended.addEventListener('abort', () => reject(ended.reason));
      this.onFinished = resolve;
      this.checkFinished();
    });
  }

  private checkFinished(): void {
    if (this.pairs.every((pair) => pair.isFinished)) this.onFinished?.();
  }

  /** Fails the run when the broker owes messages and none arrive. Returns the function that stops it. */
  private watchProgress(): () => void {
    let latest = this.tally();
    const timer = setInterval(() => {
      const now = this.tally();
      const hasMoved = sumOf(now) > sumOf(latest);
      const isIdle = this.plan.rate !== undefined && !this.pairs.some((pair) => pair.isWaiting);
      if (hasMoved || isIdle) latest = now;
      else if (now.time - latest.time >= this.plan.timeoutMs) this.client.end(this.stalled(now));
    }, PROGRESS_CHECK_MS);
    return () => clearInterval(timer);
  }

  private stalled({ published, confirmed, delivered }: Tally): Error {
    const { blockedBy } = this.client;
    const counts = `${published} published, ${confirmed} confirmed, ${delivered} delivered`;
    const cause = blockedBy === undefined ? '' : `; the broker blocks publishers: ${blockedBy}`;
    return new Error(`no progress for ${this.plan.timeoutMs / 1000} s (${counts})${cause}`);
  }

  private tally(): Tally {
    const tally = { time: performance.now(), published: 0, confirmed: 0, delivered: 0 };
    for (const { publisher, consumer } of this.pairs) {
      tally.published += publisher?.published ?? 0;
      tally.confirmed += publisher?.confirms?.confirmed ?? 0;
      tally.delivered += consumer?.delivered ?? 0;
    }
    return tally;
  }

  private report(from: Tally, to: Tally, { published, confirmed, delivered }: Tally): PhaseReport {
    const seconds = (to.time - from.time) / 1000;
    return {
      name: this.name,
      published,
      confirmed,
      delivered,
      startedAt: performance.timeOrigin + from.time,
      seconds,
      publishRate: (to.published - from.published) / seconds,
      deliveryRate: (to.delivered - from.delivered) / seconds,
      deliveryLatency: this.deliveryLatency.percentiles(),
      confirmLatency: this.confirmLatency.percentiles(),
    };
  }
}

function sumOf({ published, confirmed, delivered }: Tally): number {
  return published + confirmed + delivered;
}
