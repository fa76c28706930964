import type { BrokerProcess } from '../test/support/processes.js';
import { type RabbitMqOptions, startRabbitMq } from '../test/support/rabbitmq.js';
import { startLeveret } from './leveret-process.js';
import type { Measurement } from './measure.js';
import type { BenchOptions, BrokerName } from './options.js';

/** How a trial wants its broker set up, beyond the defaults. */
export interface Setup {
  leveret?: string[];
  rabbitmq?: RabbitMqOptions;
}

export interface TrialRun {
  readonly brokerName: BrokerName;
  readonly options: BenchOptions;
  readonly signal: AbortSignal;
}

/** Something that is measured on each broker in turn. */
export interface Trial {
  /** It takes minutes, or repeats itself, so it runs once. */
  isLong?: boolean;
  /** It is not repeated when the host disturbs it. */
  isPatient?: boolean;
  /** By default, Leveret and RabbitMQ. */
  brokers?: readonly BrokerName[];
  measure(run: TrialRun): Promise<Measurement>;
}

export async function withBroker<T>(
  { brokerName, options, signal }: TrialRun,
  setup: Setup,
  use: (broker: BrokerProcess) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const broker = await (brokerName === 'leveret'
    ? startLeveret([...options.serveArguments, ...(setup.leveret ?? [])])
    : startRabbitMq({ series: options.series, ...setup.rabbitmq }));
  try {
    return await use(broker);
  } finally {
    await broker.stop();
  }
}
