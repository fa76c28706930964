import { Chunk } from '../../base/chunk.js';
import { BrokerError, preconditionFailed } from '../../base/errors.js';
import type { DeliveryRef } from '../../engine/port/consumer.js';
import type { Queue } from '../../engine/port/queue.js';
import type { Content } from '../../message/content.js';
import type { HeaderEdit } from '../../message/header-edit.js';
import { Literal } from '../../message/literal.js';
import type { BaseChannel } from '../common/base-channel.js';
import { BaseConsumer } from '../common/base-consumer.js';
import { consumerOptions } from '../common/consumer-options.js';
import { LastSeen } from '../common/last-seen.js';
import type { StompConnection } from './connection.js';
import { destinationOf } from './destinations.js';
import type { MessageStart } from './frame-writer.js';
import { consumerArguments, type HeaderMap, wholeNumber } from './headers.js';

const ACK_MODES = ['auto', 'client', 'client-individual'];

/** One SUBSCRIBE. It has a channel of its own, so that a cumulative ack reaches no other's messages. */
export class Subscription extends BaseConsumer {
  readonly isCumulative: boolean;
  /** Its queue was made for it, and bound to an exchange. */
  hasOwnQueue = false;
  private readonly start: MessageStart;
  private readonly lastAddress = new LastSeen<Chunk>();

  /** @param tag its id, or in STOMP 1.0 perhaps its destination */
  constructor(
    private readonly client: StompConnection,
    channel: BaseChannel,
    queue: Queue,
    tag: string,
    headers: HeaderMap,
  ) {
    const mode = headers.get('ack') ?? 'auto';
    if (!ACK_MODES.includes(mode))
      throw preconditionFailed(`the header 'ack' must be one of ${ACK_MODES.join(', ')}`);
    channel.deliveries.consumerPrefetch = wholeNumber(headers, 'prefetch-count', 0xffff) ?? 0;
    const request = {
      tag,
      noAck: mode === 'auto',
      isExclusive: false,
      arguments: consumerArguments(headers),
    };
    super(channel, queue, consumerOptions(channel.session, queue.name, request));
    this.isCumulative = mode === 'client';

    const writer = client.transport.output();
    const id = `${client.sessionId}.${channel.number}.`;
    const upToId = `MESSAGE${writer.lines([['subscription', headers.get('id')]])}\nmessage-id:${id}`;
    const needsAck = writer.version === '1.2' && !this.noAck;
    this.start = { upToId: literalOf(upToId), upToAck: needsAck ? literalOf(`\nack:${id}`) : undefined };
  }

  get deliveries() {
    return this.channel.deliveries;
  }

  get number(): number {
    return this.channel.number;
  }

  deliver(stored: Content, isRedelivered: boolean, ref: DeliveryRef | undefined, headers?: HeaderEdit): void {
    const { transport, session } = this.client;
    const content = headers ? session.engine.editor.withHeaders(stored, headers) : stored;
    const { chunk, addressStart, addressEnd } = content;
    const destination =
      this.lastAddress.get(chunk, addressStart, addressEnd) ??
      this.lastAddress.set(chunk, addressStart, addressEnd, this.destinationLine(content));
    const tag = this.record(isRedelivered, ref);
    transport.output().message(this.start, tag, isRedelivered, destination, content);
    transport.flushIfFull();
  }

  protected notifyCancelled(): void {
    this.client.close(
      new BrokerError('NOT_FOUND', `the queue of the subscription '${this.tag}' has been deleted`),
    );
  }

  private destinationLine(content: Content): Chunk {
    const destination = destinationOf(content.exchange(), content.routingKey());
    return new Chunk(Buffer.from(this.client.transport.output().lines([['destination', destination]])));
  }
}

function literalOf(text: string): Chunk {
  return new Literal(Buffer.from(text));
}
