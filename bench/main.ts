import { messageOf } from '../src/base/errors.js';
import { interruptibly } from '../src/cli/perf/interrupt.js';
import type { BrokerProcess } from '../test/support/processes.js';
import { startRabbitMq } from '../test/support/rabbitmq.js';
import { startLeveret } from './leveret-process.js';
import { type Measurement, measure } from './measure.js';
import { measureDefinitions } from './measure-definitions.js';
import { measurePolled } from './measure-polled.js';
import { type BrokerName, parseOptions } from './options.js';
import { formatFigure, Results } from './results.js';
import { undisturbed } from './undisturbed.js';

const options = parseOptions(process.argv.slice(2));
const results = new Results(options);

/** RabbitMQ drops a request that takes over a minute, as a large import does. */
const PATIENT_API = ['idle_timeout', 'inactivity_timeout'].map((key) => `management.tcp.${key} = 7200000`);

/** What is measured on each fresh broker. */
interface Trial {
  title: string;
  runs: number;
  /** Whether RabbitMQ runs its management plugin. */
  management: boolean;
  measure(broker: BrokerProcess, signal: AbortSignal): Promise<Measurement>;
}

function plan(): Trial[] {
  const { shapes, runs } = options;
  const trials: Trial[] = [];
  const imports: string[] = [];
  for (const shape of shapes) {
    if (shape === 'import' || shape === 'list') {
      imports.push(shape);
      continue;
    }
    trials.push({
      title: shape,
      runs,
      management: shape === 'polled',
      measure: (broker, signal) =>
        shape === 'polled' ? measurePolled(broker, options, signal) : measure(broker, shape, options, signal),
    });
  }
  if (imports.length > 0) {
    trials.push({
      title: imports.join(' and '),
      runs: 1,
      management: true,
      measure: (broker, signal) => measureDefinitions(broker.httpUrl as string, options, signal),
    });
  }
  return trials;
}

async function measureFresh(name: BrokerName, trial: Trial, signal: AbortSignal): Promise<Measurement> {
  signal.throwIfAborted();
  const broker = await (name === 'leveret'
    ? startLeveret(options.serveArguments)
    : startRabbitMq(trial.management ? { management: true, config: PATIENT_API } : {}));
  try {
    return await trial.measure(broker, signal);
  } finally {
    await broker.stop();
  }
}

/** The brokers take turns within a shape, so that a drift in the machine's speed reaches both. */
async function runAll(signal: AbortSignal): Promise<void> {
  for (const trial of plan()) {
    for (let run = 1; run <= trial.runs; run++) {
      for (const name of options.brokers) {
        process.stderr.write(`${trial.title}, ${name}, run ${run} of ${trial.runs}: `);
        const fresh = () => measureFresh(name, trial, signal);
        // The polled trial repeats its turns itself.
        const measurement = await (trial.title === 'polled' ? fresh() : undisturbed(fresh)).catch((error) => {
          // Ctrl-C reaches the broker too, and its death is then no news.
          throw signal.reason ?? error;
        });
        results.add(name, measurement);
        console.error(measurement.figures.map(formatFigure).join(', '));
      }
    }
  }
}

try {
  await interruptibly(runAll);
  console.log(results.toMarkdown());
} catch (error) {
  console.error(messageOf(error));
  if (!results.isEmpty)
    console.error(`\nIncomplete, from the runs that finished:\n\n${results.toMarkdown()}`);
  process.exitCode = 1;
}
