import { randomBytes } from 'node:crypto';
import type { Chunk } from '../../src/base/chunk.js';
import type { Client } from '../../src/cli/perf/client.js';
import type { Channel } from '../../src/client/channel.js';
import { type Connection, FIRST_CHANNEL, type FrameTap } from '../../src/client/connection.js';
import { type Json, tableFromJson } from '../../src/message/field-json.js';
import { Message } from '../../src/message/message.js';
import { Properties, Property } from '../../src/message/properties.js';
import { FrameType } from '../../src/protocols/amqp/codec/frame.js';
import { FrameWriter } from '../../src/protocols/amqp/codec/frame-writer.js';
import {
  BASIC_ACK,
  BASIC_DELIVER,
  readAckMultiple,
  readAckTag,
  readDeliveryTag,
  readMethodId,
} from '../../src/protocols/amqp/codec/hot-methods.js';

const BODY_SIZE = 200;
const PERSISTENT_MODE = 2;

export interface Publish {
  exchange?: string;
  routingKey?: string;
  headers?: Record<string, Json>;
  isPersistent?: boolean;
  replyTo?: string;
  messageId?: string;
  size?: number;
}

/** The frames of one publish. */
export function encodePublish(publish: Publish): Buffer {
  const { exchange, routingKey, headers, isPersistent, replyTo, messageId, size = BODY_SIZE } = publish;
  const properties = new Properties();
  if (headers) properties.setHeaders(tableFromJson(headers));
  if (isPersistent) properties.setOctet(Property.deliveryMode, PERSISTENT_MODE);
  if (replyTo) properties.setText(Property.replyTo, replyTo);
  if (messageId) properties.setText(Property.messageId, messageId);
  const writer = new FrameWriter();
  writer.method(FIRST_CHANNEL, 'basic.publish', { exchange, routingKey });
  writer.content(FIRST_CHANNEL, Message.compose(Buffer.alloc(2), properties, randomBytes(size)));
  return Buffer.concat(writer.take());
}

/** A connection with one channel that reads deliveries and confirms in place. */
export class Wire implements FrameTap {
  readonly connection: Connection;
  confirmed = 0;
  onDelivery = (_tag: number, _isRedelivered: boolean): void => {};
  onProperties = (_chunk: Chunk, _start: number, _end: number): void => {};
  afterRead = (): void => {};
  private ackedUpTo = 0;
  private readonly confirmedAhead = new Set<number>();

  private constructor(private readonly channel: Channel) {
    this.connection = channel.connection;
    this.connection.tap = this;
  }

  static async open(client: Client): Promise<Wire> {
    return new Wire(await client.connect());
  }

  call(name, fields = {}) {
    return this.channel.call(name, fields);
  }

  declare(queue: string, args: Record<string, Json> = {}) {
    return this.call('queue.declare', { queue, durable: true, arguments: tableFromJson(args) });
  }

  async consume(queue: string, prefetchCount: number, consumers = 1): Promise<void> {
    await this.call('basic.qos', { prefetchCount });
    for (let index = 0; index < consumers; index++)
      await this.call('basic.consume', { queue, consumerTag: `c${index}`, noAck: prefetchCount === 0 });
  }

  send(frames: Buffer): void {
    this.connection.sendFrames(frames, () => {});
  }

  ack(tag: number): void {
    this.connection.writer.ack(FIRST_CHANNEL, tag, false);
  }

  /** For `afterRead`, which comes after the connection's own flush. */
  ackUpTo(tag: number): void {
    if (tag > this.ackedUpTo) this.connection.writer.ack(FIRST_CHANNEL, tag, true);
    this.ackedUpTo = tag;
    this.connection.flush();
  }

  requeue(deliveryTag: number): void {
    this.connection.writer.method(FIRST_CHANNEL, 'basic.nack', { deliveryTag, requeue: true });
  }

  takeFrame(type: number, channel: number, chunk: Chunk, start: number, end: number): boolean {
    if (channel !== FIRST_CHANNEL) return false;
    if (type === FrameType.header) this.onProperties(chunk, start, end);
    if (type !== FrameType.method) return true;
    const id = readMethodId(chunk, start, end);
    if (id === BASIC_ACK) this.confirm(readAckTag(chunk, start, end), readAckMultiple(chunk, start));
    else if (id === BASIC_DELIVER) {
      const redeliveredAt = chunk.afterShortText(start + 4) + 8;
      this.onDelivery(readDeliveryTag(chunk, start), chunk.view.getUint8(redeliveredAt) !== 0);
    } else return false;
    return true;
  }

  private confirm(tag: number, multiple: boolean): void {
    if (multiple) this.confirmed = Math.max(this.confirmed, tag);
    else this.confirmedAhead.add(tag);
    while (this.confirmedAhead.delete(this.confirmed + 1)) this.confirmed++;
  }
}

/** Sends the messages round and round. Returns the function that tops up to `inFlight` beyond `done`. */
export function pump(wire: Pick<Wire, 'send'>, messages: Buffer[], inFlight: number): (done: number) => void {
  const ring = Array.from(
    { length: Math.max(messages.length, 2000) },
    (_, index) => messages[index % messages.length],
  );
  const frames = Buffer.concat(ring);
  const starts = [0];
  for (const message of ring) starts.push(starts.at(-1) + message.length);
  let sent = 0;
  return (done) => {
    while (sent < done + inFlight) {
      const first = sent % ring.length;
      const count = Math.min(done + inFlight - sent, ring.length - first);
      wire.send(frames.subarray(starts[first], starts[first + count]));
      sent += count;
    }
  };
}
