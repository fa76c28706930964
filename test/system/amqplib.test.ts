import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { useBroker } from './broker.ts';

const MOCHA = createRequire(import.meta.url).resolve('mocha/bin/mocha.js');
const PACKAGE = join(import.meta.dirname, '../../node_modules/amqplib-0.10');

const LEFT_OUT = [
  // These ignore the URL and dial a fixed local port, where anything might be listening. serverProperties
  // also wants the product to be RabbitMQ.
  'Connect API Connection refused',
  'Connect API serverProperties',
  'Connect API using custom heartbeat option',
  'Connect API wrongly typed heartbeat option',
  'Connect API ipv6',
  'Connect API with a given connection timeout',
  // It sends a secret that is not the user's, which Leveret refuses.
  'updateSecret updateSecret',
];

const broker = useBroker();

function runMocha(file: string) {
  const args = [
    ...['--ui', 'tdd', '--reporter', 'json', '--timeout', '20000', '--exit', '--no-config', '--no-package'],
    ...['--grep', `^(${LEFT_OUT.join('|')})$`, '--invert'],
    join('test', file),
  ];
  const options = { cwd: PACKAGE, env: { ...process.env, URL: broker.url }, timeout: 55_000 };
  return new Promise((resolve, reject) => {
    execFile(process.execPath, [MOCHA, ...args], options, (error, stdout) => {
      // Failed tests give an exit code and still a report, which says more.
      const start = stdout.indexOf('{\n  "stats"');
      if (start < 0) reject(error ?? new Error(`mocha gave no report: ${stdout}`));
      else resolve(JSON.parse(stdout.slice(start)));
    });
  });
}

test.for([
  ['channel_api.js', 32],
  ['callback_api.js', 28],
  ['connect.js', 14],
])("amqplib 0.10's own %s passes", async ([file, atLeast]) => {
  const { stats, failures } = await runMocha(file);
  expect(failures.map(({ fullTitle, err }) => `${fullTitle}: ${err.message}`)).toEqual([]);
  expect(stats.passes).toBeGreaterThanOrEqual(atLeast);
});
