// All that reaches past amqplib's public API, which is why its version is pinned. That API opens only
// sockets of its own, and turns headers into JavaScript values, which loses their types.
import { createRequire } from 'node:module';
import type { Duplex } from 'node:stream';
import { type Channel, type ChannelModel, credentials, type Message } from 'amqplib';
import { PRODUCT_NAME, PRODUCT_VERSION } from '../base/product.js';
import type { ShovelUri } from '../definitions/shovel-uri.js';
import { BASIC_CLASS, CONTENT_HEAD_SIZE, FRAME_MAX, FrameType } from '../protocols/amqp/codec/frame.js';

interface Connection {
  readonly unparsed: { readonly bytes: Buffer; keepOnly(rest: Buffer): void };
  readonly maxFrameSize: number;
  readonly frameMax: number;
  readonly serverProperties: { product?: unknown; version?: unknown; capabilities?: Record<string, unknown> };
  open(fields: object, done: (error: Error | null) => void): void;
  recvFrame(): object | false;
  checkRecv(): boolean;
  sendBytes(bytes: Buffer): void;
}

const inAmqplib = createRequire(createRequire(import.meta.url).resolve('amqplib'));
const { Connection } = inAmqplib('./lib/connection.js') as { Connection: new (stream: Duplex) => Connection };
const { ChannelModel: Model } = inAmqplib('./lib/channel_model.js') as {
  ChannelModel: new (connection: Connection) => ChannelModel;
};
const { parseFrame } = inAmqplib('./lib/frame.js') as {
  parseFrame(bytes: Buffer, most: number): { channel: number; payload: Buffer; rest: Buffer } | false;
};

const CAPABILITIES = {
  publisher_confirms: true,
  'basic.nack': true,
  consumer_cancel_notify: true,
  'connection.blocked': true,
  authentication_failure_close: true,
  confirms_before_close: true,
  keeps_nacked: true,
  uncounted_returns: true,
};

/** An amqplib connection over any stream. It leaves the properties of messages as bytes, and can stop reading. */
export class AmqplibClient extends Connection {
  readonly model = new Model(this);
  private isHeld = false;

  constructor(private readonly input: Duplex) {
    super(input);
  }

  logIn(uri: ShovelUri, connectionName: string, stopsAtNack: boolean): Promise<void> {
    const { user = 'guest', password = 'guest' } = uri;
    const mechanism = uri.isLocal ? 'EXTERNAL' : uri.mechanism;
    const login = {
      PLAIN: credentials.plain,
      AMQPLAIN: credentials.amqplain,
      EXTERNAL: credentials.external,
    };
    const fields = {
      clientProperties: {
        product: `${PRODUCT_NAME} shovel`,
        version: PRODUCT_VERSION,
        connection_name: connectionName,
        capabilities: { ...CAPABILITIES, stop_at_nack: stopsAtNack },
      },
      mechanism,
      response: login[mechanism](user, password).response(),
      locale: 'en_US',
      channelMax: 0,
      frameMax: FRAME_MAX,
      heartbeat: uri.isLocal ? 0 : uri.heartbeatSeconds,
      virtualHost: uri.vhost,
    };
    return new Promise((resolve, reject) =>
      this.open(fields, (error) => (error ? reject(error) : resolve())),
    );
  }

  hold(isHeld: boolean): void {
    if (this.isHeld && !isHeld) process.nextTick(() => this.input.emit('readable'));
    this.isHeld = isHeld;
  }

  override recvFrame(): object | false {
    if (this.isHeld) return false;
    const { unparsed } = this;
    const header = unparsed.bytes[0] === FrameType.header && parseFrame(unparsed.bytes, this.maxFrameSize);
    if (!header) return super.recvFrame();
    const { channel, payload, rest } = header;
    unparsed.keepOnly(rest);
    const size = payload.readUIntBE(CONTENT_HEAD_SIZE - 6, 6);
    return { id: BASIC_CLASS, channel, size, fields: payload.subarray(CONTENT_HEAD_SIZE) };
  }

  /** Heartbeats that we do not read are not missed. */
  override checkRecv(): boolean {
    return super.checkRecv() || this.isHeld;
  }
}

export function rawPropertiesOf(message: Message): Buffer {
  return message.properties as unknown as Buffer;
}

export function numberOf(channel: Channel): number {
  return (channel as unknown as { ch: number }).ch;
}
