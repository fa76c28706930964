import { randomBytes } from 'node:crypto';
import type { Channel } from '../../client/channel.js';
import { FieldTable } from '../../message/field-table.js';
import { FieldValue } from '../../message/field-value.js';
import type { Shape } from './shapes.js';
import { TOPIC_PATTERNS, topicPattern } from './topic-keys.js';

/** The queues and the exchange of one run. */
export class Topology {
  /** Empty for the default exchange. */
  readonly exchange: string;
  readonly queues: string[];

  constructor(
    private readonly shape: Shape,
    // Short, because it travels with every message.
    readonly name = `perf-${randomBytes(4).toString('hex')}`,
  ) {
    this.exchange = shape.routing === 'direct' ? '' : name;
    this.queues =
      shape.queues === 1 ? [name] : Array.from({ length: shape.queues }, (_, n) => `${name}-${n}`);
  }

  /** The queues of each pair of a publishing and a consuming connection. */
  get pairs(): string[][] {
    return this.shape.connectionsPerQueue ? this.queues.map((queue) => [queue]) : [this.queues];
  }

  /** Stops only between calls, so that no declare can arrive after the clean-up's delete. */
  async declare(channel: Channel, signal: AbortSignal): Promise<void> {
    const { exchange, shape } = this;
    const settings = FieldTable.of({
      ...(shape.priorities > 0 && { 'x-max-priority': FieldValue.long(shape.priorities) }),
      ...(shape.quorum && { 'x-queue-type': FieldValue.text('quorum') }),
    });
    for (const queue of this.queues) {
      signal.throwIfAborted();
      await channel.call('queue.declare', { queue, durable: true, arguments: settings });
    }
    if (exchange) await channel.call('exchange.declare', { exchange, type: shape.routing });
    for (const binding of this.bindings()) {
      signal.throwIfAborted();
      await channel.call('queue.bind', { exchange, ...binding });
    }
  }

  async countReady(channel: Channel): Promise<number> {
    let count = 0;
    for (const queue of this.queues) count += await countReadyIn(channel, queue);
    return count;
  }

  /** Returns how many messages went with the queues. */
  async remove(channel: Channel): Promise<number> {
    const { exchange } = this;
    let count = 0;
    if (exchange) await channel.call('exchange.delete', { exchange });
    for (const queue of this.queues) {
      count += (await channel.call('queue.delete', { queue })).messageCount;
    }
    return count;
  }

  private bindings(): { queue?: string; routingKey?: string }[] {
    const { queues } = this;
    switch (this.shape.routing) {
      case 'direct':
        return [];
      case 'fanout':
        return queues.map((queue) => ({ queue }));
      case 'topic':
        return Array.from({ length: TOPIC_PATTERNS }, (_, index) => ({
          queue: queues[index % queues.length],
          routingKey: topicPattern(index),
        }));
    }
  }
}

/** Fails with 404 if there is no such queue. */
export async function countReadyIn(channel: Channel, queue: string): Promise<number> {
  return (await channel.call('queue.declare', { queue, passive: true })).messageCount;
}
