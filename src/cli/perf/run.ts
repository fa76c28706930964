import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, messageOf, REPLY_CODES } from '../../base/errors.js';
import type { Channel } from '../../client/channel.js';
import { Client } from './client.js';
import { Phase } from './phase.js';
import type { Plan } from './plan.js';
import type { PerfReport, PhaseName, PhaseReport } from './report.js';
import { countReadyIn, Topology } from './topology.js';

const COUNT_POLL_MS = 20;

/** Declares, sends the traffic, checks that all of it arrived, and cleans up. */
export function runPlan(plan: Plan, signal: AbortSignal): Promise<PerfReport> {
  return new Run(plan, signal).report();
}

class Run {
  private readonly topology: Topology;

  constructor(
    private readonly plan: Plan,
    private readonly signal: AbortSignal,
  ) {
    this.topology = new Topology(plan.shape, plan.only?.queue);
  }

  async report(): Promise<PerfReport> {
    const { plan } = this;
    const broker = await this.identifyBroker();
    const phases = plan.only?.phase === 'drain' ? await this.drainExisting() : await this.runOnNewQueues();
    return { broker, shape: plan.shapeName, settings: { ...plan.shape, rate: plan.rate }, phases };
  }

  /** Also finds a wrong address or login while there is nothing to clean up. */
  private async identifyBroker(): Promise<string> {
    const properties = await this.interruptible(async ({ connection }) => connection.serverProperties);
    return `${properties.get('product') ?? 'unknown'} ${properties.get('version') ?? ''}`.trim();
  }

  private async runOnNewQueues(): Promise<PhaseReport[]> {
    const { plan, topology } = this;
    if (plan.only) for (const queue of topology.queues) await this.refuseExisting(queue);
    let phases: PhaseReport[];
    try {
      await this.uninterrupted((channel) => topology.declare(channel, this.signal));
      phases = plan.shape.backlog ? await this.backlog() : [await this.phase('flow', plan.count)];
    } catch (error) {
      await this.removeAfter(error);
      throw error;
    }
    if (!plan.only) await this.removeEmptied();
    return phases;
  }

  private async backlog(): Promise<PhaseReport[]> {
    const fill = await this.phase('fill', this.plan.count);
    await this.interruptible((channel) => this.awaitReady(channel, fill.published));
    return this.plan.only ? [fill] : [fill, await this.phase('drain', fill.published)];
  }

  /** The queue was not made by this run, so a failure leaves it as it is. */
  private async drainExisting(): Promise<PhaseReport[]> {
    const ready = await this.interruptible((channel) => this.topology.countReady(channel));
    const count = this.plan.count ?? ready;
    if (ready !== count) throw this.wrongDepth(ready, count);
    const drain = await this.phase('drain', count);
    await this.removeEmptied();
    return [drain];
  }

  private async phase(name: PhaseName, count: number | undefined): Promise<PhaseReport> {
    const { plan, topology } = this;
    const run = (client: Client): Promise<PhaseReport> =>
      new Phase(name, count, plan, topology, client).run();
    const report = await Client.use(plan, run, this.signal);
    const copies = plan.shape.routing === 'fanout' ? plan.shape.queues : 1;
    const expected = name === 'fill' ? 0 : (count ?? report.published) * copies;
    if (report.delivered !== expected) {
      throw new Error(`${report.delivered} messages were delivered, not ${expected}`);
    }
    return report;
  }

  /** Without confirms, the last publishes may still be on their way to the queue. */
  private async awaitReady(channel: Channel, count: number): Promise<void> {
    const deadline = performance.now() + this.plan.timeoutMs;
    for (;;) {
      const ready = await this.topology.countReady(channel);
      if (ready === count) return;
      if (ready > count || performance.now() > deadline) throw this.wrongDepth(ready, count);
      await sleep(COUNT_POLL_MS);
    }
  }

  private wrongDepth(ready: number, count: number): Error {
    return new Error(`queue '${this.topology.name}' holds ${ready} messages, not ${count}`);
  }

  /** A failed fill deletes its queue, which must therefore not be someone else's. */
  private async refuseExisting(queue: string): Promise<void> {
    try {
      await this.interruptible((channel) => countReadyIn(channel, queue));
    } catch (error) {
      if (codeOf(error) === REPLY_CODES.NOT_FOUND) return;
      throw error;
    }
    throw new Error(`queue '${queue}' already exists: fill needs a new name`);
  }

  private async removeEmptied(): Promise<void> {
    const left = await this.uninterrupted((channel) => this.topology.remove(channel));
    // RabbitMQ's quorum queues also count the messages whose acks are still being replicated.
    if (left > 0 && !this.plan.shape.quorum)
      throw new Error(`${left} messages were still queued after all had been delivered`);
  }

  private async removeAfter(failure: unknown): Promise<void> {
    try {
      await this.uninterrupted((channel) => this.topology.remove(channel));
    } catch {
      throw new Error(`${messageOf(failure)} (could not delete ${this.topology.name}*)`, { cause: failure });
    }
  }

  private interruptible<T>(work: (channel: Channel) => Promise<T>): Promise<T> {
    return Client.useOne(this.plan, work, this.signal);
  }

  private uninterrupted<T>(work: (channel: Channel) => Promise<T>): Promise<T> {
    return Client.useOne(this.plan, work);
  }
}
