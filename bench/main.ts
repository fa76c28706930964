import { messageOf } from '../src/base/errors.js';
import { interruptibly } from '../src/cli/perf/interrupt.js';
import type { ShapeName } from '../src/cli/perf/shapes.js';
import { startRabbitMq } from '../test/support/rabbitmq.js';
import { startLeveret } from './leveret-process.js';
import { type Measurement, measure } from './measure.js';
import { type BrokerName, parseOptions } from './options.js';
import { formatFigure, Results } from './results.js';

const options = parseOptions(process.argv.slice(2));
const results = new Results(options);

async function measureFresh(name: BrokerName, shape: ShapeName, signal: AbortSignal): Promise<Measurement> {
  signal.throwIfAborted();
  const broker = await (name === 'leveret' ? startLeveret(options.serveArguments) : startRabbitMq());
  try {
    return await measure(broker, shape, options, signal);
  } finally {
    await broker.stop();
  }
}

/** The brokers take turns within a shape, so that a drift in the machine's speed reaches both. */
async function runAll(signal: AbortSignal): Promise<void> {
  for (const shape of options.shapes) {
    for (let run = 1; run <= options.runs; run++) {
      for (const name of options.brokers) {
        process.stderr.write(`${shape}, ${name}, run ${run} of ${options.runs}: `);
        const measurement = await measureFresh(name, shape, signal).catch((error) => {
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
