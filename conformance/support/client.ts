import { type ChannelModel, type ConfirmChannel, connect, type Message, type Options } from 'amqplib';
import type { Names } from './names.ts';
import { until } from './wait.ts';

export const bodyOf = (message: Message) => message.content.toString();

/** An amqplib connection with one confirm channel, and shorthands for what most tests do with it. */
export class Client {
  /** Messages that came back to `channel` as unroutable. */
  readonly returned: Message[] = [];
  channel: ConfirmChannel;

  private constructor(
    readonly model: ChannelModel,
    readonly names: Names,
  ) {}

  static async connect(url: string, names: Names, clientProperties = {}) {
    const client = new Client(await connect(url, { noDelay: true, clientProperties }), names);
    // An error also fails the call in progress, or the next one.
    client.model.on('error', () => {});
    client.channel = await client.openChannel();
    client.channel.on('return', (message) => client.returned.push(message));
    return client;
  }

  async openChannel() {
    const channel = await this.model.createConfirmChannel();
    return channel.on('error', () => {});
  }

  async queue(args = {}, options: Options.AssertQueue = {}) {
    const declare = { durable: false, arguments: args, ...options };
    return (await this.channel.assertQueue(this.names.queue(), declare)).queue;
  }

  async exchange(type: string, options: Options.AssertExchange = {}) {
    const declare = { durable: false, ...options };
    return (await this.channel.assertExchange(this.names.exchange(), type, declare)).exchange;
  }

  async boundQueue(exchange: string, key = '', bindingArgs = {}) {
    const queue = await this.queue();
    await this.channel.bindQueue(queue, exchange, key, bindingArgs);
    return queue;
  }

  async queueWith(bodies: string[], args = {}) {
    const queue = await this.queue(args);
    await this.send(queue, bodies);
    return queue;
  }

  /** A queue, and the queue `dead` that gets its dead letters through a fanout exchange. */
  async deadLettering(args = {}, options: Options.AssertQueue = {}) {
    const exchange = await this.exchange('fanout');
    const dead = await this.boundQueue(exchange);
    return {
      queue: await this.queue({ 'x-dead-letter-exchange': exchange, ...args }, options),
      exchange,
      dead,
    };
  }

  /** Resolves once the message is confirmed, and rejects if it is nacked. */
  publish(exchange: string, key: string, body: string | Buffer, options: Options.Publish = {}) {
    return new Promise<void>((resolve, reject) => {
      this.channel.publish(exchange, key, Buffer.from(body), options, (error) =>
        error ? reject(error) : resolve(),
      );
    });
  }

  async send(queue: string, bodies: string | string[], options: Options.Publish = {}) {
    for (const body of [bodies].flat()) await this.publish('', queue, body, options);
  }

  /** The number of ready messages. */
  async count(queue: string) {
    return (await this.channel.checkQueue(queue)).messageCount;
  }

  async waitForCount(queue: string, count: number) {
    await until(`${count} ready in ${queue}`, async () => (await this.count(queue)) === count);
  }

  async exists(kind: 'Queue' | 'Exchange', name: string) {
    const channel = await this.openChannel();
    try {
      await channel[`check${kind}`](name);
    } catch (error) {
      if (error.code === 404) return false;
      throw error;
    }
    await channel.close();
    return true;
  }

  /** Waits for a message and gets it, unacknowledged. */
  take(queue: string): Promise<Message> {
    return until(`a message in ${queue}`, () => this.channel.get(queue));
  }

  /** Waits for a message and rejects it without requeue. */
  async rejectNext(queue: string) {
    const message = await this.take(queue);
    this.channel.reject(message, false);
    return message;
  }

  /** Empties a queue and gives the bodies. */
  async drain(queue: string) {
    const bodies: string[] = [];
    for (;;) {
      const message = await this.channel.get(queue, { noAck: true });
      if (!message) return bodies;
      bodies.push(bodyOf(message));
    }
  }

  async consume(queue: string, options: Options.Consume = {}, channel = this.channel) {
    const messages: Message[] = [];
    const { consumerTag } = await channel.consume(
      queue,
      (message) => message && messages.push(message),
      options,
    );
    const waitFor = async (count: number) => {
      await until(`${count} deliveries from ${queue}`, () => messages.length >= count);
      return messages;
    };
    return {
      tag: consumerTag,
      messages,
      waitFor,
      /** Waits for `count` deliveries and gives the bodies of all, including any that should not have come. */
      async bodies(count: number) {
        await waitFor(count);
        // The first answer can overtake a delivery that the queue has already made; the second cannot.
        await channel.checkQueue(queue);
        await channel.checkQueue(queue);
        return messages.map(bodyOf);
      },
    };
  }

  /** Does nothing if the connection is already closed. */
  async close() {
    await this.model.close().catch(() => {});
  }
}
