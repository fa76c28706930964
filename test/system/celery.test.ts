import { randomUUID } from 'node:crypto';
import { connect } from 'amqplib';
import { beforeAll, expect, onTestFailed, onTestFinished, test } from 'vitest';
import { useBroker } from './broker.ts';
import { requireModule, runPython, startPython } from './python.ts';

const COUNTDOWN_TASKS = 5;
const COUNTDOWN_SECONDS = 12;

const broker = useBroker();

beforeAll(() => requireModule('celery'));

async function deleteTopology(name) {
  const connection = await connect(broker.url);
  const channel = await connection.createChannel();
  await channel.deleteQueue(name);
  for (const exchange of [name, `${name}.pidbox`, `reply.${name}.pidbox`])
    await channel.deleteExchange(exchange);
  await connection.close();
}

// A worker holds each countdown task unacknowledged and raises its prefetch by one. If the broker does not
// apply that to the running consumer, the first such task blocks all others until it is due.
test('a worker with a prefetch of 1 runs an immediate task while countdown tasks wait', async () => {
  const env = { AMQP_URL: broker.url, APP_NAME: `celery-${randomUUID()}` };
  const worker = startPython(
    ['-m', 'celery', '--app=celery_app', 'worker', '--pool=threads', '--concurrency=1', '--loglevel=INFO'],
    env,
  );
  onTestFailed(() => console.error(worker.output));
  onTestFinished(async () => {
    await worker.stop();
    await deleteTopology(env.APP_NAME);
  });

  const ran = await runPython(['celery_app.py', String(COUNTDOWN_TASKS), String(COUNTDOWN_SECONDS)], env);
  expect(ran.immediate).toBeLessThan(ran.due);
  expect(ran.countdown).toHaveLength(COUNTDOWN_TASKS);
  expect(Math.min(...ran.countdown)).toBeGreaterThanOrEqual(ran.due);
  // A worker that loses its connection reconnects and carries on, which would hide the fault.
  expect(worker.output).not.toMatch(/Traceback|Connection to broker lost/);
});
