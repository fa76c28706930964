import { transientQueues } from '../../broker/topology/transient-state.js';
import type { Vhost } from '../../broker/vhost.js';
import type { Queue } from '../../engine/port/queue.js';
import { Ticks } from '../timing.js';

/**
 * A handover closes the consumers of non-durable auto-delete queues, and keeps the queues for them to come back to.
 * One that nobody comes back to has to go after all, or its bindings would fill it for ever.
 */
export class AwaitedConsumers {
  private queues: Set<Queue | undefined>;
  private ticks = 0;

  constructor(
    private readonly vhost: Vhost,
    names: readonly string[],
  ) {
    this.queues = new Set(names.map(vhost.topology.findQueue));
  }

  /** The queues that the next leader should keep. Call it while they still have their consumers. */
  names(): string[] {
    return transientQueues(this.vhost.topology)
      .filter(
        (queue) =>
          queue.declaration.isAutoDelete &&
          (queue.consumerCount > 0 || queue.isAbandoned || this.queues.has(queue)),
      )
      .map(({ name }) => name);
  }

  tick(): void {
    const { vhost, queues } = this;
    if (queues.size === 0 || !vhost.isRunning || ++this.ticks < Ticks.returningConsumer) return;
    this.queues = new Set();
    vhost.engine.guard(() => {
      for (const queue of queues)
        if (queue?.kind === 'work-queue' && !queue.isDeleted && queue.consumerCount === 0) queue.abandon();
    });
  }
}
