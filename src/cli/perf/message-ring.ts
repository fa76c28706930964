import { randomBytes } from 'node:crypto';
import { Chunk } from '../../base/chunk.js';
import { FIRST_CHANNEL } from '../../client/connection.js';
import { encodeAddress } from '../../message/content.js';
import { PERSISTENT_MODE, Properties, Property } from '../../message/properties.js';
import { FRAME_HEAD_SIZE, FRAME_OVERHEAD } from '../../protocols/amqp/codec/frame.js';
import { FrameWriter } from '../../protocols/amqp/codec/frame-writer.js';
import { STAMP_SIZE, writeStamp } from './latency.js';
import type { Shape } from './shapes.js';
import { TOPIC_KEYS, topicKey } from './topic-keys.js';

/** Bodies come round again only after this many bytes: further back than a store's compression looks. */
const RING_BYTES = 8 * 1024 * 1024;
/** A topic ring grows to hold every key, unless its bodies would pass this. */
const TOPIC_RING_BYTES = 256 * 1024 * 1024;
const MOST_MESSAGES = TOPIC_KEYS;

interface RingOptions {
  shape: Shape;
  exchange: string;
  queues: string[];
  frameMax: number;
  /** How many messages will be taken, if that is known. */
  limit: number;
}

/** Publishes encoded ahead of time, each with its own random body, and sent round and round. */
export class MessageRing {
  private readonly frames: Chunk;
  /** Where each message starts, and after them the end of the last. */
  private readonly starts: Uint32Array;
  private readonly bodyStarts: Uint32Array;
  private readonly hasStamps: boolean;
  private next = 0;

  constructor(options: RingOptions) {
    const { shape, exchange } = options;
    const length = ringLength(options);
    const bodies = randomBytes(length * shape.size);
    const writer = new FrameWriter();
    writer.frameMax = options.frameMax;
    const bodyFramesSize =
      shape.size + FRAME_OVERHEAD * Math.ceil(shape.size / (writer.frameMax - FRAME_OVERHEAD));
    this.starts = new Uint32Array(length + 1);
    this.bodyStarts = new Uint32Array(length);
    this.hasStamps = shape.size >= STAMP_SIZE;

    for (let index = 0; index < length; index++) {
      const address = encodeAddress(exchange, Buffer.from(routingKey(options, index)));
      const body = bodies.subarray(index * shape.size, (index + 1) * shape.size);
      writer.publish(FIRST_CHANNEL, address, propertiesOf(shape, index), body);
      this.bodyStarts[index] = writer.pendingBytes - bodyFramesSize + FRAME_HEAD_SIZE;
      this.starts[index + 1] = writer.pendingBytes;
    }
    this.frames = new Chunk(Buffer.concat(writer.take()));
  }

  /** How many messages one `take` can give. */
  get untilWrap(): number {
    return this.bodyStarts.length - this.next;
  }

  /** Puts a send time at the start of the body of a message that the next `take` will give. */
  stamp(offset: number, stamp: number): void {
    if (this.hasStamps) writeStamp(this.frames, this.bodyStarts[this.next + offset] as number, stamp);
  }

  /** A view, not a copy. */
  take(count: number): Buffer {
    const frames = this.frames.bytes.subarray(this.starts[this.next], this.starts[this.next + count]);
    this.next = (this.next + count) % this.bodyStarts.length;
    return frames;
  }
}

function ringLength({ shape, queues, limit }: RingOptions): number {
  const share = queues.length / shape.queues;
  const bytes = shape.routing === 'topic' ? TOPIC_RING_BYTES : RING_BYTES;
  const length = Math.max(Math.min(bytes / shape.size, MOST_MESSAGES) * share, 2);
  // Whole rounds of the queues, so that each gets the same load.
  const round = shape.routing === 'direct' ? queues.length : 1;
  return Math.max(Math.min(Math.ceil(length / round) * round, limit), 1);
}

function routingKey({ shape, queues }: RingOptions, index: number): string {
  if (shape.routing === 'fanout') return '';
  return shape.routing === 'topic' ? topicKey(index) : (queues[index % queues.length] as string);
}

function propertiesOf(shape: Shape, index: number): Buffer {
  const properties = new Properties();
  if (shape.persistent) properties.setOctet(Property.deliveryMode, PERSISTENT_MODE);
  if (shape.priorities > 0) properties.setOctet(Property.priority, index % shape.priorities);
  return properties.encode();
}
