import { tableFromJson } from '../message/field-json.js';
import type { FieldTable } from '../message/field-table.js';
import type { Link } from './link.js';
import type { Reader, StreamSource } from './source.js';
import { StreamProbe } from './stream-probe.js';

/** Reads a Leveret stream in a consumer group. The source keeps the position in each partition, and `acked` retention waits for it. */
export class GroupReader implements Reader {
  readonly isStream = true;

  /** @param group is used unless the definition names one */
  constructor(
    private readonly stream: StreamSource,
    private readonly group: string,
  ) {}

  arguments(): FieldTable {
    const { given, position } = this.stream;
    // The offset counts only for a new group. If ours is new a second time, the stream was made again and is all unread.
    const start = position.value ? 'first' : (given['x-stream-offset'] ?? 'next');
    return tableFromJson({ 'x-consumer-group': this.group, ...given, 'x-stream-offset': start });
  }

  /** Makes the group, so that nothing is skipped from now on. */
  async begin(link: Link): Promise<void> {
    const { position } = this.stream;
    await this.joinAndLeave(link, this.arguments());
    // A stored offset is from an earlier source that had no groups, and means nothing here.
    if (!position.value || position.value.next !== undefined) position.value = {};
  }

  /** A group that the definition names is the user's, and stays. */
  async deleteGroup(link: Link): Promise<void> {
    if (link.isLeveret && this.stream.given['x-consumer-group'] === undefined)
      await this.joinAndLeave(
        link,
        tableFromJson({ 'x-consumer-group': this.group, 'x-group-auto-delete': true }),
      );
  }

  private async joinAndLeave(link: Link, args: FieldTable): Promise<void> {
    await StreamProbe.use(link, this.stream, (probe) => probe.consume(args));
  }
}
