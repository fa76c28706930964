import { createServer, type Server } from 'node:net';
import { pino } from 'pino';
import { Clock } from './base/clock.js';
import { Scheduler } from './base/scheduler.js';
import { Broker } from './broker/broker.js';
import { type BrokerOptions, checkOptions } from './config/broker-options.js';
import { createManagementApi, type ManagementApi } from './http/management-api.js';
import { hostFor, type Listener, listen, peerOf } from './network/listener.js';
import { AmqpServer } from './protocols/amqp/amqp-server.js';
import { MemoryBudget } from './storage/memory-budget.js';

export { StartupError, type StartupErrorCode } from './base/errors.js';
export type { BrokerOptions } from './config/broker-options.js';
export type { LogLevel } from './config/settings.js';

export interface RunningBroker {
  /** For an AMQP client on this machine, such as `amqp://guest:guest@127.0.0.1:5672`. */
  readonly url: string;
  /** The management API, such as `http://127.0.0.1:15672`. */
  readonly httpUrl: string;
  readonly amqpPort: number;
  readonly httpPort: number;
  /** Closes clients with 320, flushes, and leaves no handle open. It may be called again. */
  close(): Promise<void>;
}

/** Starts a broker in this process. It rejects with a `StartupError` that says what to change. */
export async function startBroker(options: BrokerOptions): Promise<RunningBroker> {
  const settings = checkOptions(options);
  const logger = options.logger ?? pino({ level: settings.logLevel }, process.stderr);
  const scheduler = new Scheduler();
  const budget = new MemoryBudget(settings.memoryBudget, scheduler);
  const broker = await Broker.open(settings.dataDir, settings.vhosts, {
    clock: new Clock(),
    scheduler,
    budget,
    logger,
  });
  const amqp = new AmqpServer(broker);
  const listeners: Listener[] = [];
  let api: ManagementApi | undefined;

  const stop = async (): Promise<void> => {
    const stoppedListening = listeners.map((listener) => listener.close());
    broker.stopQueues();
    await Promise.all([amqp.close(), api?.close(), ...stoppedListening]);
    await broker.close();
  };
  const open = async (purpose: 'AMQP' | 'HTTP', port: number, create: () => Server): Promise<number> => {
    const listener = await listen({ bind: settings.bind, port, purpose, createServer: create, logger });
    listeners.push(listener);
    return listener.port;
  };

  try {
    api = await createManagementApi(broker);
    const amqpPort = await open('AMQP', settings.amqpPort, () =>
      createServer({ noDelay: true, keepAlive: true }, (socket) => amqp.accept(socket, peerOf(socket))),
    );
    const httpPort = await open('HTTP', settings.httpPort, api.createServer);
    const host = hostFor(settings.bind);
    let stopping: Promise<void> | undefined;
    return {
      url: `amqp://guest:guest@${host}:${amqpPort}`,
      httpUrl: `http://${host}:${httpPort}`,
      amqpPort,
      httpPort,
      close: () => (stopping ??= stop()),
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
