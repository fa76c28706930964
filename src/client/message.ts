import { Chunk } from '../base/chunk.js';
import { MAX_BODY_SIZE } from '../message/message.js';
import { FLAGS_SIZE, Properties } from '../message/properties.js';
import { CONTENT_HEAD_SIZE, FrameType } from '../protocols/amqp/codec/frame.js';
import { readBodySize } from '../protocols/amqp/codec/hot-methods.js';

const NO_BYTES: Buffer = Buffer.alloc(0);

/** A message as its wire bytes, so that one that is received can be published again unchanged. */
export interface RawMessage {
  /** The exchange and the routing key, each after its length, as `encodeAddress` gives them. */
  readonly address: Buffer;
  readonly properties: Buffer;
  readonly body: Buffer;
}

export interface Delivery extends RawMessage {
  readonly deliveryTag: number;
  readonly redelivered: boolean;
}

export function exchangeOf({ address }: RawMessage): string {
  return address.toString('utf8', 1, 1 + address.readUInt8());
}

/** It need not be valid UTF-8. */
export function routingKeyOf({ address }: RawMessage): Buffer {
  return address.subarray(2 + address.readUInt8());
}

export function propertiesOf({ properties }: Pick<RawMessage, 'properties'>): Properties {
  return Properties.decode(new Chunk(properties), 0, properties.length);
}

/** Collects the content frames that follow a basic.deliver or a basic.return. */
export class IncomingMessage implements Delivery {
  readonly address: Buffer;
  properties = NO_BYTES;
  body = NO_BYTES;
  private bodySize = 0;
  private received = 0;

  /** @param start where the address starts in the method frame, which it fills up to `end` */
  constructor(
    chunk: Chunk,
    start: number,
    end: number,
    readonly deliveryTag = 0,
    readonly redelivered = false,
  ) {
    if (chunk.afterShortText(chunk.afterShortText(start)) !== end)
      throw new Error('the broker sent a malformed exchange or routing key');
    this.address = chunk.bytes.subarray(start, end);
  }

  get isComplete(): boolean {
    return this.properties !== NO_BYTES && this.received === this.bodySize;
  }

  addFrame(type: number, chunk: Chunk, start: number, end: number): void {
    const expected = this.properties === NO_BYTES ? FrameType.header : FrameType.body;
    if (type !== expected) throw new Error('the broker sent the frames of a message out of order');
    if (type === FrameType.header) this.addHeader(chunk, start, end);
    else this.addBody(chunk.bytes.subarray(start, end));
  }

  private addHeader(chunk: Chunk, start: number, end: number): void {
    this.bodySize = readBodySize(chunk, start, end);
    this.properties = chunk.bytes.subarray(start + CONTENT_HEAD_SIZE, end);
    if (this.properties.length < FLAGS_SIZE) throw new Error('the broker sent a malformed content header');
    if (this.bodySize > MAX_BODY_SIZE)
      throw new Error(
        `the broker announced a body of ${this.bodySize} bytes, and the limit is ${MAX_BODY_SIZE}`,
      );
  }

  /** A body that comes in one piece stays where it was read. */
  private addBody(piece: Buffer): void {
    if (this.received + piece.length > this.bodySize)
      throw new Error('a body was longer than its header said');
    if (piece.length === this.bodySize) this.body = piece;
    else {
      if (this.body === NO_BYTES) this.body = Buffer.allocUnsafe(this.bodySize);
      this.body.set(piece, this.received);
    }
    this.received += piece.length;
  }
}
