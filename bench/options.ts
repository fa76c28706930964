import yargs from 'yargs';
import { DEFAULT_BACKLOG, SHAPE_NAMES, type ShapeName } from '../src/cli/perf/shapes.js';

export const BROKER_NAMES = ['leveret', 'rabbitmq'] as const;
export type BrokerName = (typeof BROKER_NAMES)[number];

export interface BenchOptions {
  shapes: ShapeName[];
  brokers: readonly BrokerName[];
  runs: number;
  seconds: number;
  warmup: number;
  backlog: number;
  serveArguments: string[];
}

export function parseOptions(commandLine: string[]): BenchOptions {
  const { shapes, only, runs, seconds, warmup, backlog, serveArgs } = yargs(commandLine)
    .scriptName('npm run bench --')
    .usage('$0 [options]\n\nRuns leveret perf on Leveret and RabbitMQ in turn, and prints a Markdown table.')
    .options({
      shapes: { type: 'array', choices: SHAPE_NAMES, describe: 'Shapes to run [default: all]' },
      only: { choices: BROKER_NAMES, describe: 'Run one broker' },
      runs: { type: 'number', default: 3, describe: 'Runs to take the median of' },
      seconds: { type: 'number', default: 5, describe: 'Measured seconds per run' },
      warmup: { type: 'number', default: 1, describe: 'Uncounted seconds before them' },
      backlog: { type: 'number', default: DEFAULT_BACKLOG, describe: 'Messages in the backlog' },
      'serve-args': { type: 'string', default: '', describe: 'More arguments for leveret serve' },
    })
    .example('$0 --shapes transient durable --runs 1', 'A quick comparison')
    .example('$0 --only leveret --shapes backlog --serve-args="--memory-budget 32MiB"', 'A smaller budget')
    .check((argv) => (Number.isInteger(argv.runs) && argv.runs > 0) || '--runs must be a whole number from 1')
    .strict()
    .version(false)
    .showHelpOnFail(false)
    .parseSync();
  return {
    shapes: shapes?.length ? [...new Set(shapes)] : SHAPE_NAMES,
    brokers: only ? [only] : BROKER_NAMES,
    runs,
    seconds,
    warmup,
    backlog,
    serveArguments: serveArgs.split(/\s+/).filter(Boolean),
  };
}
