// The queue that a shovel's definition names, or that it makes for an exchange.
import { createHash } from 'node:crypto';
import type { Logger } from 'pino';
import { codeOf, messageOf, REPLY_CODES } from '../base/errors.js';
import type { Vhost } from '../broker/vhost.js';
import type { ShovelRecord } from '../broker/vhost-record.js';
import { ownName } from '../definitions/shovel-ends.js';
import type { ShovelSettings } from '../definitions/shovel-shape.js';
import type { ShovelUri } from '../definitions/shovel-uri.js';
import { type Count, Countdown } from './countdown.js';
import { GroupReader } from './group-reader.js';
import type { Link, QueueState } from './link.js';
import { OffsetReader, type Position } from './offset-reader.js';
import { OwnQueue } from './own-queue.js';
import { Progress } from './progress.js';
import { NO_TIMEOUT, queueReader, type Reader, type Source, type Supply } from './source.js';

/** What decides which messages are read. An edit that leaves it as it is keeps the position. */
export function readingOf({ source, consumerArguments: args }: ShovelSettings): string {
  const start = ['x-stream-offset', 'x-stream-partition', 'x-consumer-group'].map((name) => args[name]);
  const terms = JSON.stringify([source.uris[0]?.vhost, source.queue, ...start]);
  return createHash('sha256').update(terms).digest('hex').slice(0, 12);
}

export class SourceQueue implements Source {
  readonly uris: readonly ShovelUri[];
  readonly name: string;
  readonly own: OwnQueue | undefined;
  readonly countdown: Countdown;
  private readonly position: Progress<Position>;
  private readonly count: Progress<Count>;
  private readonly group: GroupReader;

  constructor(
    private readonly vhost: Vhost,
    record: ShovelRecord,
    private readonly settings: ShovelSettings,
    private readonly logger: Logger,
  ) {
    const { source, deleteAfter, consumerArguments } = settings;
    const reading = readingOf(settings);
    this.uris = source.uris;
    this.own = source.queue === undefined ? new OwnQueue(record, source, logger) : undefined;
    this.name = source.queue ?? ownName(record);
    this.position = new Progress(vhost, record.id, 'position', reading);
    this.count = new Progress(vhost, record.id, 'count', `${reading} ${deleteAfter}`);
    this.countdown = new Countdown(deleteAfter, this.count);
    this.group = new GroupReader(
      this.name,
      consumerArguments,
      this.position,
      `${ownName(record)}.${reading}`,
    );
  }

  /** Whether it may have a consumer group at the source. */
  get hasGroup(): boolean {
    return this.position.value !== undefined && this.position.value.sample === undefined;
  }

  async prepare(link: Link): Promise<Supply> {
    const { name, countdown, own } = this;
    const state = await (own?.ensure(link) ?? this.ensure(link));
    const reader = await this.readerFor(link, state);
    // A stream's count is of all that it holds, and not of what is unread.
    const isCounted = reader.isStream && countdown.remaining !== undefined;
    const limit = isCounted ? (countdown.remaining as number) : countdown.resume(state);
    if (this.position.value || this.count.value) await this.position.whenSaved();
    return { queue: name, limit, countdown, reader };
  }

  async deleteGroup(link: Link): Promise<void> {
    if (link.isLeveret) await this.group.deleteGroup(link);
  }

  private async ensure(link: Link): Promise<QueueState> {
    const { queueArguments, isPredeclared } = this.settings.source;
    const state = this.position.value && (await link.findQueue(this.name));
    if (state) return state;
    if (this.position.value?.sample) this.position.value = { next: 0 };
    // A classic queue in its place would keep the stream's owner from making it again.
    const awaitsStream = this.position.value !== undefined && queueArguments['x-queue-type'] === undefined;
    return link.ensureQueue(this.name, queueArguments, isPredeclared || awaitsStream);
  }

  /** AMQP does not tell a queue's type, but only a stream takes a consumer with an offset. */
  private async readerFor(link: Link, { messageCount }: QueueState): Promise<Reader> {
    const { name, position } = this;
    const given = this.settings.consumerArguments;
    const isAsked = given['x-stream-offset'] !== undefined;
    const isKnownQueue = this.own && this.settings.source.queueArguments['x-queue-type'] === undefined;
    if (!isAsked && (isKnownQueue || !(link.isLeveret || link.isRabbitMq(3, 9)))) return queueReader(given);
    const hasGroups = link.isLeveret && given['x-stream-partition'] === undefined;
    const reader = hasGroups ? this.group : new OffsetReader(name, given, position, this.logger);
    try {
      await reader.begin(link, messageCount, this.vhost.engine.clock);
      return reader;
    } catch (error) {
      const refusal = codeOf(error) === REPLY_CODES.PRECONDITION_FAILED ? messageOf(error) : '';
      if (isAsked || !refusal.includes("'x-stream-offset'")) throw error;
      if (position.value) position.value = undefined;
      const takesTimeout = link.isRabbitMq(4, 3) && refusal.includes('rabbit_quorum_queue');
      return queueReader(takesTimeout ? { ...NO_TIMEOUT, ...given } : given);
    }
  }
}
