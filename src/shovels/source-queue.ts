// The queue that a shovel's definition names, or that it makes for an exchange.

import { createHash } from 'node:crypto';
import type { Logger } from 'pino';
import { codeOf, messageOf, REPLY_CODES } from '../base/errors.js';
import type { Vhost } from '../broker/vhost.js';
import type { ShovelRecord } from '../broker/vhost-record.js';
import { ownName } from '../definitions/shovel-ends.js';
import type { ShovelSettings } from '../definitions/shovel-shape.js';
import type { ShovelUri } from '../definitions/shovel-uri.js';
import { tableFromJson } from '../message/field-json.js';
import { type Count, Countdown } from './countdown.js';
import { GroupReader } from './group-reader.js';
import type { Link, QueueState } from './link.js';
import { OffsetReader } from './offset-reader.js';
import { OwnQueue } from './own-queue.js';
import { Progress } from './progress.js';
import {
  type Position,
  queueReader,
  type Reader,
  type Source,
  type StreamSource,
  type Subscription,
  withoutConsumerTimeout,
} from './source.js';

/** A hash of the settings that select which messages are read. An edit that leaves it the same keeps the position. */
export function selectionOf({ source, consumerArguments: args }: ShovelSettings): string {
  const start = ['x-stream-offset', 'x-stream-partition', 'x-consumer-group'].map((name) => args[name]);
  const terms = JSON.stringify([source.uris[0]?.vhost, source.queue, ...start]);
  return createHash('sha256').update(terms).digest('hex').slice(0, 12);
}

export class SourceQueue implements Source {
  readonly uris: readonly ShovelUri[];
  readonly name: string;
  readonly own: OwnQueue | undefined;
  readonly countdown: Countdown;
  readonly group: GroupReader;
  private readonly position: Progress<Position>;
  private readonly count: Progress<Count>;
  private readonly stream: StreamSource;

  constructor(
    private readonly vhost: Vhost,
    record: ShovelRecord,
    private readonly settings: ShovelSettings,
    private readonly logger: Logger,
  ) {
    const { source, deleteAfter, consumerArguments } = settings;
    const selection = selectionOf(settings);
    this.uris = source.uris;
    this.own = source.queue === undefined ? new OwnQueue(record, source, logger) : undefined;
    this.name = source.queue ?? ownName(record);
    this.position = new Progress(vhost, record.id, 'position', selection);
    this.count = new Progress(vhost, record.id, 'count', `${selection} ${deleteAfter}`);
    this.countdown = new Countdown(deleteAfter, this.count);
    this.stream = { queue: this.name, given: consumerArguments, position: this.position };
    this.group = new GroupReader(this.stream, `${ownName(record)}.${selection}`);
  }

  /** Whether it may have a consumer group at the source. */
  get hasGroup(): boolean {
    return this.position.value !== undefined && this.position.value.sample === undefined;
  }

  async prepare(link: Link): Promise<Subscription> {
    const { name, countdown, own } = this;
    const state = await (own?.ensure(link) ?? this.ensure(link));
    const reader = await this.readerFor(link, state);
    // A stream's message count includes what has been read, so it cannot correct a countdown that has begun.
    const isCounted = reader.isStream && countdown.remaining !== undefined;
    const limit = isCounted ? (countdown.remaining as number) : countdown.resume(state);
    if (this.position.value || this.count.value) await this.position.whenSaved();
    return { queue: name, limit, countdown, reader };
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
    const { given, position } = this.stream;
    const args = tableFromJson(given);
    const isAsked = given['x-stream-offset'] !== undefined;
    const isKnownQueue = this.own && this.settings.source.queueArguments['x-queue-type'] === undefined;
    if (!isAsked && (isKnownQueue || !(link.isLeveret || link.isRabbitMqSince(3, 9))))
      return queueReader(args);
    const hasGroups = link.isLeveret && given['x-stream-partition'] === undefined;
    const reader = hasGroups ? this.group : new OffsetReader(this.stream, this.logger);
    try {
      await reader.begin(link, messageCount, this.vhost.engine.clock);
      return reader;
    } catch (error) {
      const refusal = codeOf(error) === REPLY_CODES.PRECONDITION_FAILED ? messageOf(error) : '';
      if (isAsked || !refusal.includes("'x-stream-offset'")) throw error;
      if (position.value) position.value = undefined;
      const takesTimeout = link.isRabbitMqSince(4, 3) && refusal.includes('rabbit_quorum_queue');
      return queueReader(takesTimeout ? withoutConsumerTimeout(args) : args);
    }
  }
}
