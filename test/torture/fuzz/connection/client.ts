import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { encodeFrames, type Frame, method } from '../inputs/frames.js';
import { mutate, split } from '../inputs/mutate.js';
import type { Random } from '../inputs/random.js';
import type { Tally } from '../tally.js';
import type { ChannelView } from './steps.js';
import type { Wire } from './wire.js';

/** Zeros complete any frame that has begun, and cannot start another. */
const PADDING = Buffer.alloc(131_072 + 16);
const COUNTED = {
  'connection.open-ok': 'handshakes',
  'basic.deliver': 'delivered',
  'basic.get-ok': 'delivered',
  'basic.return': 'returned',
  'basic.ack': 'confirms',
  'basic.nack': 'nacks',
  'tx.commit-ok': 'commits',
};

/** Follows the broker's answers well enough to stay connected, and knows the ways to leave. */
export class Client {
  readonly channels = new Map<number, ChannelView>();
  /** Channels that the broker has closed, and that wait for our answer. */
  readonly closedByBroker = new Set<number>();

  constructor(
    readonly wire: Wire,
    private readonly random: Random,
    private readonly tally: Tally,
  ) {
    wire.onMethod = (channel, name, fields) => this.onMethod(channel, name, fields);
  }

  get isOver(): boolean {
    return this.wire.isClosed || this.wire.count('connection.close') > 0;
  }

  async write(bytes: Buffer): Promise<void> {
    for (const read of split(this.random, bytes)) {
      this.wire.write(read);
      if (this.random.oneIn(10)) await nextTurn();
    }
  }

  /** Sends the frames, and waits until the broker has taken them all or has given up on us. */
  async exchange(frames: Frame[]): Promise<void> {
    const { wire } = this;
    // The one method that an open connection answers without changing anything.
    const answered = wire.count('connection.update-secret-ok');
    await this.write(
      encodeFrames([...frames, method(0, 'connection.update-secret', { newSecret: Buffer.from('guest') })]),
    );
    await wire.until('an answer', () => this.isOver || wire.count('connection.update-secret-ok') > answered);
  }

  /** Ends the connection somewhere in or after `bytes`. */
  async leave(bytes: Buffer): Promise<void> {
    const { wire, random } = this;
    const way = random.pick(['close', 'close', 'cut', 'cut', 'garble']);
    if (way === 'cut') {
      await this.write(bytes.subarray(0, random.below(bytes.length + 1)));
      if (random.oneIn(2)) wire.end();
      else wire.reset();
    } else if (way === 'garble') {
      await this.write(mutate(random, bytes));
      wire.write(PADDING);
    } else {
      await this.write(bytes);
      const closes = [...this.channels.keys()].map((number) => method(number, 'channel.close'));
      // A channel that is stuck shows here, since its next frame is never taken.
      if (random.oneIn(2)) await this.exchange(closes);
      if (this.isOver && random.oneIn(2)) wire.send(method(0, 'connection.close-ok'));
      else wire.send(method(0, 'connection.close'));
    }
    await wire.until('an end');
  }

  private onMethod(number: number, name: string, fields): void {
    if (name in COUNTED) this.tally.add(COUNTED[name]);
    if (name === 'connection.close' || name === 'channel.close') {
      assert.notEqual(fields.replyCode, 541, `closed with 541 ${fields.replyText}`);
      this.tally.add(`closed ${fields.replyCode}`);
    }
    if (name === 'connection.close-ok') queueMicrotask(() => this.wire.end());
    else if (name === 'channel.open-ok')
      this.channels.set(number, { number, unsettled: [], isTransactional: false });
    else if (name === 'channel.close') this.closedByBroker.add(number);
    else if (name === 'channel.close-ok') {
      this.channels.delete(number);
      this.closedByBroker.delete(number);
    } else if (name === 'basic.deliver' || name === 'basic.get-ok')
      this.channels.get(number)?.unsettled.push(fields.deliveryTag);
  }
}
