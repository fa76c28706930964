import { randomInt } from 'node:crypto';
import { codeOf, REPLY_CODES } from '../base/errors.js';
import type { ShovelSettings } from '../definitions/shovel-shape.js';
import type { ShovelUri } from '../definitions/shovel-uri.js';
import type { Link } from './link.js';
import type { OwnQueue } from './own-queue.js';
import { queueReader, type Source, type Subscription } from './source.js';

/** The shovel's own queue at a source that an edit has replaced. It is emptied, and then deleted. */
export class FormerQueue implements Source {
  private exists = false;

  constructor(
    readonly uris: readonly ShovelUri[],
    private readonly queue: OwnQueue,
    private readonly current: ShovelSettings['source'],
  ) {}

  async prepare(link: Link): Promise<Subscription> {
    const { name } = this.queue;
    this.exists = (await link.findQueue(name)) !== undefined && !(await this.isCurrent(link));
    if (this.exists) await this.queue.stopCollecting(link);
    const state = this.exists ? await link.findQueue(name) : undefined;
    return { queue: name, limit: state?.messageCount ?? 0, reader: queueReader() };
  }

  async finish(link: Link): Promise<void> {
    const state = this.exists ? await link.findQueue(this.queue.name) : undefined;
    if (!state) return;
    // A consumer is a lost connection of ours, whose messages will come back.
    if (state.messageCount + state.consumerCount > 0) throw new Error('it is not empty yet');
    await this.queue.delete(link);
  }

  /** Whether the new address leads to the same broker. If so, an exclusive queue that is declared through it is locked for `link`. */
  private async isCurrent(link: Link): Promise<boolean> {
    const { exchange, uris } = this.current;
    const candidates = uris.filter(({ vhost }) => vhost === link.uri.vhost);
    if (exchange === undefined || candidates.length === 0) return false;
    const other = await link.attempt.open('source', candidates[randomInt(candidates.length)] as ShovelUri);
    const name = `${this.queue.name}.${crypto.randomUUID().slice(0, 8)}`;
    await other.callAlone('queue.declare', { queue: name, exclusive: true });
    try {
      return (await link.findQueue(name)) !== undefined;
    } catch (error) {
      if (codeOf(error) === REPLY_CODES.RESOURCE_LOCKED) return true;
      throw error;
    }
  }
}
