import type { Logger } from 'pino';
import { messageOf } from '../base/errors.js';
import type { ShovelRecord, SourceBinding } from '../broker/vhost-record.js';
import { ownName } from '../definitions/shovel-ends.js';
import { bindingOf, type ShovelSettings } from '../definitions/shovel-shape.js';
import type { Link, QueueState } from './link.js';

/** A source that cannot be reached when its shovel is deleted must not fill up for ever. */
export const ABANDONED_AFTER_MS = 7 * 24 * 3600 * 1000;

/**
 * The queue that a shovel binds to its source exchange. It is durable and found again by name, where
 * RabbitMQ's is exclusive, so that it goes on collecting while either end is away.
 */
export class OwnQueue {
  readonly name: string;
  private readonly binding: SourceBinding | undefined;
  /** The bindings of earlier definitions, until they are removed. */
  private stale: readonly SourceBinding[];

  constructor(
    record: ShovelRecord,
    private readonly source: ShovelSettings['source'],
    private readonly logger: Logger,
  ) {
    this.name = ownName(record);
    this.binding = bindingOf(source);
    this.stale = record.formerBindings ?? [];
  }

  async ensure(link: Link): Promise<QueueState> {
    const { name, binding } = this;
    const args = { 'x-expires': ABANDONED_AFTER_MS, ...this.source.queueArguments };
    const state = await link.ensureQueue(name, args, false);
    if (binding) await link.callAlone('queue.bind', this.fieldsOf(binding));
    // After the new binding is made, so that no message is missed that both bindings match.
    this.stale = await this.unbind(link, this.stale);
    return state;
  }

  async delete(link: Link): Promise<void> {
    await link.callAlone('queue.delete', { queue: this.name });
  }

  async stopCollecting(link: Link): Promise<void> {
    await this.unbind(link, this.stale.concat(this.binding ?? []));
  }

  /** Gives the bindings that could not be removed. A refusal, as for a user who may not read the old exchange, must not stop the shovel. */
  private async unbind(link: Link, bindings: readonly SourceBinding[]): Promise<SourceBinding[]> {
    const left = [];
    for (const binding of bindings) {
      try {
        await link.callAlone('queue.unbind', this.fieldsOf(binding));
      } catch (error) {
        this.logger.warn(
          { queue: this.name, ...binding, reason: messageOf(error) },
          'shovel left a binding behind',
        );
        left.push(binding);
      }
    }
    return left;
  }

  private fieldsOf({ exchange, key }: SourceBinding) {
    return { queue: this.name, exchange, routingKey: key };
  }
}
