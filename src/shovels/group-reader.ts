import type { Json } from '../message/field-json.js';
import type { Link } from './link.js';
import type { Position } from './offset-reader.js';
import type { Progress } from './progress.js';
import type { Reader } from './source.js';

/** Reads a Leveret stream in a consumer group. The source keeps the position in each partition, and `acked` retention waits for it. */
export class GroupReader implements Reader {
  readonly isStream = true;

  /** @param group is used unless the definition names one */
  constructor(
    private readonly queue: string,
    private readonly given: Record<string, Json>,
    private readonly position: Progress<Position>,
    private readonly group: string,
  ) {}

  /** The offset counts only for a new group. Ours is new again only in a stream that was made again, all of which is unread. */
  arguments(): object {
    const start = this.position.value ? 'first' : (this.given['x-stream-offset'] ?? 'next');
    return { 'x-consumer-group': this.group, ...this.given, 'x-stream-offset': start };
  }

  /** Makes the group, so that nothing is skipped from now on. */
  async begin(link: Link): Promise<void> {
    await this.visit(link, this.arguments());
    // An offset that it had at a broker without groups means nothing here.
    if (!this.position.value || this.position.value.next !== undefined) this.position.value = {};
  }

  /** A group that the definition names is the user's, and stays. */
  async deleteGroup(link: Link): Promise<void> {
    if (this.given['x-consumer-group'] === undefined)
      await this.visit(link, { 'x-consumer-group': this.group, 'x-group-auto-delete': true });
  }

  private visit(link: Link, args: object): Promise<void> {
    return link.apart(async (channel) => {
      await channel.prefetch(1);
      await channel.consume(this.queue, () => {}, { arguments: args });
    });
  }
}
