import { createConnection, type Socket } from 'node:net';
import { broker } from './broker.ts';
import { CommandParser, methodFrame, PROTOCOL_HEADER } from './frames.ts';
import { RawChannel } from './raw-channel.ts';
import { until } from './wait.ts';

const CAPABILITIES = { authentication_failure_close: true, consumer_cancel_notify: true };

export interface Handshake {
  header?: Buffer;
  /** The client properties. */
  properties?: object;
  mechanism?: string;
  response?: string | Buffer;
  tune?: { channelMax?: number; frameMax?: number; heartbeat?: number };
  vhost?: string;
}

/** An AMQP client that sends exactly what it is told to and answers nothing by itself. */
export class RawConnection {
  /** Channel 0, which carries the connection's own methods. */
  readonly control = new RawChannel(this, 0);
  /** When each of the broker's heartbeats arrived. */
  readonly heartbeats: number[] = [];
  frameMax = 131072;
  closed = false;
  readonly #socket: Socket;
  readonly #inbox = [];
  #firstChunks = Buffer.alloc(0);
  #lastChannel = 0;
  #parseError;

  constructor() {
    const parser = new CommandParser();
    this.#socket = createConnection({ host: broker.host, port: broker.port, noDelay: true });
    this.#socket.on('data', (chunk) => {
      if (this.#firstChunks.length < 64) this.#firstChunks = Buffer.concat([this.#firstChunks, chunk]);
      try {
        for (const command of parser.push(chunk)) {
          if (command.method === 'heartbeat') this.heartbeats.push(performance.now());
          else this.#inbox.push(command);
        }
      } catch (error) {
        this.#parseError ??= error;
      }
    });
    // A reset is one more way for the broker to hang up.
    this.#socket.on('error', () => {});
    this.#socket.on('close', () => {
      this.closed = true;
    });
  }

  /** The start of what the broker has sent, for answers that are not frames. */
  get firstBytes() {
    return this.#firstChunks;
  }

  write(...parts: Buffer[]) {
    this.#socket.write(Buffer.concat(parts));
  }

  /** Writes one byte at a time, so that frames arrive in pieces. */
  async trickle(bytes: Buffer) {
    for (const byte of bytes) {
      await new Promise((resolve) => this.#socket.write(Buffer.of(byte), () => setImmediate(resolve)));
    }
  }

  /** The next command for a channel or for the whole connection; `socket.closed` after the last. */
  next(channel = 0) {
    return until(`a method on channel ${channel}`, () => {
      if (this.#parseError) throw this.#parseError;
      const index = this.#inbox.findIndex((command) => [0, channel].includes(command.channel));
      if (index >= 0) return this.#inbox.splice(index, 1)[0];
      return this.closed && { method: 'socket.closed' };
    });
  }

  // Each step of the handshake includes those before it.

  start({ header = PROTOCOL_HEADER }: Handshake = {}) {
    this.write(header);
    return this.control.expect('connection.start');
  }

  async sendLogin(options: Handshake = {}) {
    await this.start(options);
    this.control.send('connection.start-ok', {
      properties: options.properties ?? { capabilities: CAPABILITIES },
      mechanism: options.mechanism ?? 'PLAIN',
      response: options.response ?? `\0${broker.user}\0${broker.password}`,
      locale: 'en_US',
    });
  }

  async sendOpen(options: Handshake = {}) {
    await this.sendLogin(options);
    const tune = { ...(await this.control.expect('connection.tune')), heartbeat: 0, ...options.tune };
    this.frameMax = tune.frameMax;
    this.write(
      methodFrame(0, 'connection.tune-ok', tune),
      methodFrame(0, 'connection.open', { vhost: options.vhost ?? broker.vhost }),
    );
  }

  async open(options: Handshake = {}) {
    await this.sendOpen(options);
    await this.control.expect('connection.open-ok');
  }

  async openChannel(id = ++this.#lastChannel) {
    const channel = new RawChannel(this, id);
    await channel.call('channel.open');
    return channel;
  }

  destroy() {
    this.#socket.destroy();
  }
}
