import type { Duplex } from 'node:stream';
import type { Channel } from 'amqplib';
import { codeOf, messageOf, REPLY_CODES } from '../base/errors.js';
import { PRODUCT_NAME } from '../base/product.js';
import type { ShovelUri } from '../definitions/shovel-uri.js';
import { AmqplibClient } from './amqplib-client.js';

export const LARGEST_PREFETCH = 0xffff;

export interface QueueState {
  /** The ready ones. */
  messageCount: number;
  consumerCount: number;
}

/** The connection to one end of a shovel. Whatever goes wrong with it goes to `onFailure`, with the end named. */
export class Link {
  readonly client: AmqplibClient;
  isBlocked = false;
  private isOver = false;

  constructor(
    private readonly role: 'source' | 'destination',
    readonly uri: ShovelUri,
    private readonly stream: Duplex,
    private readonly onFailure: (error: Error) => void,
  ) {
    this.client = new AmqplibClient(stream);
    stream.on('error', this.fail);
    this.client.model
      .on('error', this.fail)
      .on('close', (error) => this.fail(error ?? 'the connection was closed'))
      .on('blocked', () => {
        this.isBlocked = true;
      })
      .on('unblocked', () => {
        this.isBlocked = false;
      });
  }

  readonly fail = (cause: unknown): void => {
    if (!this.isOver) this.onFailure(failureAt(this.role, this.uri, cause));
    this.destroy();
  };

  async logIn(shovel: string, stopsAtNack: boolean): Promise<void> {
    const { timeoutMs } = this.uri;
    const timer =
      timeoutMs > 0 ? setTimeout(this.fail, timeoutMs, `no answer in ${timeoutMs} ms`) : undefined;
    await this.client
      .logIn(this.uri, `Shovel ${shovel}, ${this.role}`, stopsAtNack)
      .finally(() => clearTimeout(timer));
  }

  get isLeveret(): boolean {
    return this.client.serverProperties.product === PRODUCT_NAME;
  }

  /** Of this version or a later one. */
  isRabbitMq(major: number, minor: number): boolean {
    const { product, version } = this.client.serverProperties;
    const [itsMajor = 0, itsMinor = 0] = String(version).split('.').map(Number);
    return product === 'RabbitMQ' && (itsMajor > major || (itsMajor === major && itsMinor >= minor));
  }

  offers(capability: 'confirms_before_close' | 'stop_at_nack'): boolean {
    return this.client.serverProperties.capabilities?.[capability] === true;
  }

  /** amqplib would swallow what a listener throws, or report it under another name. */
  blaming<T>(listener: (event: T) => unknown): (event: T) => void {
    return (event) => {
      try {
        listener(event);
      } catch (error) {
        this.fail(error);
      }
    };
  }

  async channel(): Promise<Channel> {
    return (await this.client.model.createChannel()).on('error', this.fail);
  }

  /** Gives nothing if there is no such queue. RabbitMQ also answers 404 for one whose node is down, which is thrown. */
  findQueue(name: string): Promise<QueueState | undefined> {
    return this.apart((channel) => channel.checkQueue(name)).catch((error) => {
      if (codeOf(error) === REPLY_CODES.NOT_FOUND && messageOf(error).includes('no queue')) return undefined;
      throw error;
    });
  }

  /** A queue that exists is taken as it is, whatever its arguments. */
  async ensureQueue(name: string, args: object, isPredeclared: boolean): Promise<QueueState> {
    try {
      return await this.apart((channel) => channel.checkQueue(name));
    } catch (error) {
      if (isPredeclared || codeOf(error) !== REPLY_CODES.NOT_FOUND) throw error;
      return this.apart((channel) => channel.assertQueue(name, { arguments: args }));
    }
  }

  /** On a channel of its own, since a refusal closes it. */
  async apart<T>(work: (channel: Channel) => Promise<T>): Promise<T> {
    const channel = (await this.client.model.createChannel()).on('error', () => {});
    const result = await work(channel);
    await channel.close();
    return result;
  }

  /** Whole frames only, since amqplib writes its own in between. */
  send(frames: readonly Buffer[]): void {
    if (this.isOver) return;
    this.stream.cork();
    for (const bytes of frames) this.client.sendBytes(bytes);
    this.stream.uncork();
  }

  async close(): Promise<void> {
    if (this.isOver) return;
    this.isOver = true;
    await this.client.model.close().catch(() => {});
  }

  destroy(): void {
    this.isOver = true;
    // Only an error makes amqplib drop its timers and reject what waits. It must not be in the middle of a frame.
    process.nextTick(() => this.stream.destroy(new Error('the connection was dropped')));
  }
}

export function failureAt(role: string, uri: ShovelUri, cause: unknown): Error {
  // A name with several addresses fails with an error that has only a code.
  return new Error(`${role} ${uri.bare}: ${messageOf(cause) || codeOf(cause)}`, { cause });
}
