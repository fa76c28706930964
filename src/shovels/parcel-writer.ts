import { Chunk } from '../base/chunk.js';
import { Content } from '../message/content.js';
import { FrameWriter } from '../protocols/amqp/codec/frame-writer.js';
import type { Link } from './link.js';
import type { Parcel } from './parcel.js';

/** Publishes with the broker's own encoder, which takes properties as bytes. A run of messages is one write. */
export class ParcelWriter {
  isOpen = true;
  private readonly writer = new FrameWriter();
  private readonly methods = new FrameWriter();
  private last: { exchange: string; routingKey: string; frame: Buffer } | undefined;

  constructor(
    private readonly link: Link,
    private readonly channel: number,
  ) {
    this.writer.frameMax = link.client.frameMax;
  }

  write(parcel: Parcel): void {
    const { writer } = this;
    const { properties, body } = parcel;
    const method = this.methodFor(parcel);
    if (writer.pendingBytes === 0) process.nextTick(() => this.isOpen && this.link.send(writer.take()));
    const chunk = new Chunk(Buffer.concat([properties, body]));
    writer.raw(method);
    writer.content(
      this.channel,
      new Content(chunk, 0, 0, 0, properties.length, properties.length, chunk.bytes.length),
    );
  }

  /** A frame on a channel that is closed would end the whole connection. */
  close(): void {
    this.isOpen = false;
  }

  private methodFor({ exchange, routingKey }: Parcel): Buffer {
    if (this.last?.exchange !== exchange || this.last.routingKey !== routingKey) {
      this.methods.method(this.channel, 'basic.publish', { exchange, routingKey, mandatory: true });
      this.last = { exchange, routingKey, frame: Buffer.concat(this.methods.take()) };
    }
    return this.last.frame;
  }
}
