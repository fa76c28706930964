import type { Chunk } from '../base/chunk.js';
import { FrameType } from '../protocols/amqp/codec/frame.js';
import {
  BASIC_ACK,
  BASIC_DELIVER,
  readAckMultiple,
  readAckTag,
  readMethodId,
} from '../protocols/amqp/codec/hot-methods.js';
import { decodeMethod } from '../protocols/amqp/codec/method-codec.js';
import { type FieldsToSend, type Method, methodId } from '../protocols/amqp/codec/method-table.js';
import { ClosedByBroker } from './closed-by-broker.js';
import type { Connection } from './connection.js';
import { type Delivery, IncomingMessage, type RawMessage } from './message.js';
import { Rpc } from './rpc.js';

const BASIC_RETURN = methodId('basic.return');

/** The broker's answer to the publish with this number, or with `multiple` to all up to it. The first is 1. */
export interface Confirm {
  readonly deliveryTag: number;
  readonly multiple: boolean;
  readonly nack?: { readonly requeue: boolean };
}

/** If a handler throws, the connection fails with that error. */
export interface ChannelHandlers {
  onConfirm?(confirm: Confirm): void;
  onReturn?(message: RawMessage): void;
  /** The broker has closed the channel, or the connection has ended. A `close` of either does not call it. */
  onClose?(reason: unknown): void;
}

export class Channel extends Rpc {
  private readonly consumers = new Map<string, (delivery: Delivery) => void>();
  private incoming: IncomingMessage | undefined;
  private onMessage: ((message: IncomingMessage) => void) | undefined;
  private isClosing = false;

  constructor(
    connection: Connection,
    number: number,
    private readonly handlers: ChannelHandlers,
  ) {
    super(connection, number);
  }

  /** Otherwise publishes and acks are dropped, since a frame on a closed channel would end the connection. */
  get isOpen(): boolean {
    return !this.isClosing && !this.endedBy;
  }

  /** It is mandatory if the channel has a handler for returns. The body must not change afterwards. */
  publish({ address, properties, body }: RawMessage): void {
    if (!this.isOpen) return;
    this.connection.writer.publish(
      this.number,
      address,
      properties,
      body,
      this.handlers.onReturn !== undefined,
    );
    this.connection.flushSoon();
  }

  ack(deliveryTag: number, multiple = false): void {
    if (!this.isOpen) return;
    this.connection.writer.ack(this.number, deliveryTag, multiple);
    this.connection.flushSoon();
  }

  nack(deliveryTag: number, requeue: boolean): void {
    if (this.isOpen) this.send('basic.nack', { deliveryTag, requeue });
  }

  async prefetch(prefetchCount: number): Promise<void> {
    await this.call('basic.qos', { prefetchCount });
  }

  /** If the broker cancels the consumer, the connection fails. */
  async consume(
    fields: FieldsToSend<'basic.consume'> & { consumerTag: string },
    onDelivery: (delivery: Delivery) => void,
  ): Promise<void> {
    this.consumers.set(fields.consumerTag, onDelivery);
    await this.call('basic.consume', fields);
  }

  /** The broker has read all that was sent on the channel when this resolves. */
  async close(): Promise<void> {
    this.isClosing = true;
    await this.call('channel.close', { replyCode: 200 });
  }

  override end(reason: unknown): void {
    const wasOpen = this.isOpen;
    super.end(reason);
    this.connection.channels.delete(this.number);
    if (wasOpen && !this.connection.isClosing) this.handlers.onClose?.(reason);
  }

  onFrame(type: number, chunk: Chunk, start: number, end: number): void {
    const { incoming } = this;
    if (incoming) {
      incoming.addFrame(type, chunk, start, end);
      if (!incoming.isComplete) return;
      this.incoming = undefined;
      if (this.isOpen) this.onMessage?.(incoming);
    } else if (type === FrameType.method) this.onMethodFrame(chunk, start, end);
    else throw new Error('the broker sent content outside a message');
  }

  private onMethodFrame(chunk: Chunk, start: number, end: number): void {
    const id = readMethodId(chunk, start, end);
    if (id === BASIC_DELIVER) {
      const tagAt = chunk.afterShortText(start + 4);
      const redelivered = chunk.view.getUint8(tagAt + 8) !== 0;
      this.incoming = new IncomingMessage(chunk, tagAt + 9, end, chunk.readUint64(tagAt), redelivered);
      this.onMessage = this.consumers.get(chunk.shortTextAt(start + 4));
      if (!this.onMessage) throw new Error('the broker delivered to a consumer that does not exist');
    } else if (id === BASIC_RETURN) {
      // The reply code and the reply text come before the address.
      this.incoming = new IncomingMessage(chunk, chunk.afterShortText(start + 6), end);
      this.onMessage = this.handlers.onReturn;
    } else if (id === BASIC_ACK) {
      this.onConfirm({ deliveryTag: readAckTag(chunk, start, end), multiple: readAckMultiple(chunk, start) });
    } else this.onMethod(decodeMethod(chunk.bytes, start, end, String));
  }

  private onMethod(method: Method): void {
    const { name, fields } = method;
    if (name === 'basic.nack') this.onConfirm({ ...fields, nack: { requeue: fields.requeue } });
    else if (name === 'basic.cancel') {
      if (this.isOpen) throw new Error('the broker cancelled a consumer: was its queue deleted?');
    } else if (name === 'channel.close') {
      this.send('channel.close-ok', {});
      // If both sides close at once, the broker still answers our close, and the number is in use until then.
      if (this.awaitedReply !== 'channel.close-ok') this.end(new ClosedByBroker('channel', fields));
    } else this.onReply(method);
  }

  private onConfirm(confirm: Confirm): void {
    if (this.isOpen) this.handlers.onConfirm?.(confirm);
  }
}
