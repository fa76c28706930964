import { randomBytes } from 'node:crypto';
import { connect } from 'amqplib';

export const unique = (prefix: string) => `${prefix}-${randomBytes(6).toString('hex')}`;

/** Unique names for one test, so that tests can share a broker. Whatever bears them is deleted afterwards. */
export class Names {
  readonly #queues: string[] = [];
  readonly #exchanges: string[] = [];

  queue(name = unique('conformance-q')) {
    this.#queues.push(name);
    return name;
  }

  exchange(name = unique('conformance-x')) {
    this.#exchanges.push(name);
    return name;
  }

  async deleteAll(url: string) {
    if (this.#queues.length + this.#exchanges.length === 0) return;
    const model = await connect(url, { noDelay: true });
    try {
      const channel = await model.createChannel();
      // The failing call rejects too.
      channel.on('error', () => {});
      for (const queue of this.#queues) await channel.deleteQueue(queue);
      for (const exchange of this.#exchanges) await channel.deleteExchange(exchange);
    } finally {
      await model.close();
    }
  }
}
