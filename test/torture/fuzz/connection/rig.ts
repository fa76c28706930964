import { pino } from 'pino';
import { Clock } from '../../../../src/base/clock.js';
import { DurationHistogram } from '../../../../src/base/histogram.js';
import { Scheduler } from '../../../../src/base/scheduler.js';
import { Broker } from '../../../../src/broker/broker.js';
import { applyDefaults } from '../../../../src/broker/first-start.js';
import { AmqpServer } from '../../../../src/protocols/amqp/amqp-server.js';
import { PROTOCOL_HEADER } from '../../../../src/protocols/amqp/codec/frame.js';
import { MemoryBudget } from '../../../../src/storage/memory-budget.js';
import { handshake } from './handshake.js';
import { Wire } from './wire.js';

/** Small, so that messages spill and publishers are held. */
const BUDGET = 512 * 1024;

/** A wait this long is a hang, even on a busy machine. */
export const TIMEOUT_MS = 20_000;

/** A broker on a temporary folder, with no network. */
export class Rig {
  /** Hears of anything logged at error level. */
  onError = (_error: Error): void => {};
  broker;
  server;
  vhost;
  budget;

  private connected = 0;

  constructor(private readonly timeoutMs = TIMEOUT_MS) {}

  async start(): Promise<this> {
    const scheduler = new Scheduler();
    const logger = pino({ level: 'error' }, { write: (line) => this.onError(new Error(`logged ${line}`)) });
    this.budget = new MemoryBudget(BUDGET, scheduler);
    const context = { clock: new Clock(), scheduler, budget: this.budget, logger, diskFreeLimit: 0 };
    this.broker = await Broker.open(undefined, { ...context, syncTimes: new DurationHistogram() });
    await applyDefaults(this.broker, { defaultVhost: '/', vhosts: [] }, false);
    this.vhost = this.broker.vhosts.get('/');
    this.server = new AmqpServer(this.broker);
    return this;
  }

  async stop(): Promise<void> {
    // Nobody is left to answer a connection.close.
    for (const stream of this.server.streams) stream.destroy();
    this.broker.stopQueues();
    await this.server.close();
    await this.broker.close();
  }

  connect(): Wire {
    const wire = new Wire(this.timeoutMs);
    // A host of its own, or one case's wrong password would slow the logins of the others.
    const name = `client-${this.connected++}`;
    this.server.accept(wire.stream, {
      name,
      host: name,
      port: 0,
      localHost: '',
      localPort: 0,
      isLoopback: true,
    });
    return wire;
  }

  async open(): Promise<Wire> {
    const wire = this.connect();
    wire.write(PROTOCOL_HEADER);
    wire.send(...handshake());
    await wire.until('connection.open-ok', () => wire.count('connection.open-ok') > 0);
    return wire;
  }
}
