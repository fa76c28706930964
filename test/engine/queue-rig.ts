import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { Clock } from '../../src/base/clock.js';
import { DurationHistogram } from '../../src/base/histogram.js';
import { Scheduler } from '../../src/base/scheduler.js';
import { Broker } from '../../src/broker/broker.js';
import { applyDefaults } from '../../src/broker/first-start.js';
import { encodeAddress } from '../../src/message/content.js';
import { tableFromJson } from '../../src/message/field-json.js';
import { FieldTable } from '../../src/message/field-table.js';
import { FieldValue } from '../../src/message/field-value.js';
import { Message } from '../../src/message/message.js';
import { Properties, Property } from '../../src/message/properties.js';
import { MemoryBudget } from '../../src/storage/memory-budget.js';
import { numberedBody, numberOf } from '../support/numbered.js';

/** A vhost on real LevelDB with no network, a tiny budget, and a clock that the test moves. */
export class QueueRig {
  now = 1_000_000;
  /** How far the wall clock has been set forward. */
  stepped = 0;
  broker;
  vhost;
  session;
  budget;

  constructor(
    readonly dataDir,
    readonly budgetLimit = 128 * 1024,
  ) {}

  async start() {
    const scheduler = new Scheduler();
    this.budget = new MemoryBudget(this.budgetLimit, scheduler);
    const context = {
      clock: new Clock({ wall: () => this.now + this.stepped, monotonic: () => this.now }),
      scheduler,
      budget: this.budget,
      logger: pino({ level: 'silent' }),
    };
    this.broker = await Broker.open(this.dataDir, {
      ...context,
      syncTimes: new DurationHistogram(),
      diskFreeLimit: 0,
    });
    await applyDefaults(this.broker, { defaultVhost: '/', vhosts: [] }, false);
    this.vhost = this.broker.vhosts.get('/');
    this.session = this.broker.connections.sessionFor(this.broker.users.get('guest'), this.vhost);
  }

  /** A crash drops all that is in memory, and leaves the journal for recovery. */
  async stop(isCrash) {
    if (isCrash) {
      await this.vhost.engine.barrier();
      this.vhost.engine.context.onFailure(new Error('crash'));
    }
    await this.broker.close();
  }

  /** Lets packing, commits and eviction catch up. */
  async rest() {
    await this.finishDeadLetters();
    await this.vhost.engine.barrier();
    await new Promise((resolve) => this.vhost.engine.whenUncongested(resolve));
    await nextTurn();
  }

  async finishDeadLetters() {
    while (this.vhost.engine.pacer.backlogged > 0) await nextTurn();
  }

  declare(name, args = {}) {
    const fields = Object.entries(args).map(([name, value]) => ({
      name,
      value: typeof value === 'string' ? FieldValue.text(value) : FieldValue.long(value),
    }));
    this.session.declareQueue({
      name,
      isDurable: true,
      isAutoDelete: false,
      arguments: new FieldTable(fields),
    });
  }

  queue(name) {
    return this.session.queue(name);
  }

  publish(names, { number, size, priority = 0, isPersistent, headers, expiration }) {
    const properties = new Properties()
      .setOctet(Property.deliveryMode, isPersistent ? 2 : 1)
      .setOctet(Property.priority, priority);
    if (headers) properties.setHeaders(tableFromJson(headers));
    if (expiration !== undefined) properties.setText(Property.expiration, `${expiration}`);
    const message = Message.compose(
      encodeAddress('', Buffer.from(names[0])),
      properties,
      numberedBody(number, size),
    );
    this.vhost.engine.publish(
      message,
      names.map((name) => this.queue(name)),
    );
  }

  /** Takes messages as basic.get does. */
  get(name, count) {
    const { receiver, taken } = collector();
    for (let left = count; left > 0 && this.queue(name).get(receiver); left--);
    return taken;
  }

  /** Takes exactly `count` messages as a consumer does, reading the disk in the background. */
  async consume(name, count) {
    const { receiver, taken } = collector();
    const queue = this.queue(name);
    const subscription = queue.addConsumer({ ...receiver, priority: 0, hasRoom: () => taken.length < count });
    while (taken.length < count && this.vhost.isRunning) await sleep(1);
    subscription.cancel();
    return taken;
  }
}

function collector() {
  const taken = [];
  const deliver = (content, redelivered, ref) =>
    taken.push({ number: numberOf(content.body()), redelivered, ref });
  return { receiver: { noAck: false, deliver }, taken };
}
