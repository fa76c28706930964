import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { body, header, method } from '../inputs/frames.js';
import type { Wire } from './wire.js';

const queue = 'bystander';
const PERSISTENT = Buffer.of(0x10, 0, 2);

/** A well-behaved client in the fuzzed vhost. It must get every answer that it is owed, and nothing else. */
export class Bystander {
  roundTrips = 0;

  private readonly heard: string[] = [];

  constructor(private readonly wire: Wire) {
    wire.onMethod = (_channel, name, _fields, content) =>
      this.heard.push(content ? `${name} ${content}` : name);
  }

  async start(): Promise<void> {
    await this.call('channel.open');
    await this.call('confirm.select');
  }

  /** Makes round trips for as long as `isWanted` says, and leaves nothing in the vhost. */
  async work(isWanted: () => boolean): Promise<void> {
    await this.call('queue.declare', { queue, durable: true });
    await this.call('basic.consume', { queue, consumerTag: queue });
    do {
      const content = Buffer.from(`trip ${++this.roundTrips}`);
      const publish = method(1, 'basic.publish', { routingKey: queue });
      this.wire.send(publish, header(1, content.length, PERSISTENT), body(1, content));
      await this.expect('basic.ack', `basic.deliver ${content}`);
      this.wire.send(method(1, 'basic.ack', { deliveryTag: this.roundTrips }));
      await sleep(2);
    } while (isWanted());
    await this.call('basic.cancel', { consumerTag: queue });
    await this.call('queue.delete', { queue, ifEmpty: true });
  }

  private call(name: string, fields = {}): Promise<void> {
    this.wire.send(method(1, name, fields));
    return this.expect(`${name}-ok`);
  }

  private async expect(...answers: string[]): Promise<void> {
    await this.wire.until(`the bystander's ${answers}`, () => this.heard.length >= answers.length);
    const heard = this.heard.splice(0).sort();
    assert.deepEqual(heard, answers, `the bystander expected [${answers}] and got [${heard}]`);
  }
}
