import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { type Channel, connect } from 'amqplib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import yargs from 'yargs';
import { perfCommand } from '../../src/cli/perf/command.js';
import { makePlan } from '../../src/cli/perf/plan.js';
import type { PerfReport } from '../../src/cli/perf/report.js';
import { runPlan } from '../../src/cli/perf/run.js';
import { SHAPE_NAMES, SHAPES } from '../../src/cli/perf/shapes.js';
import { startBroker } from '../../src/index.js';

let broker: Awaited<ReturnType<typeof startBroker>>;
beforeAll(async () => {
  broker = await startBroker({ ephemeral: true, amqpPort: 0, httpPort: 0, logLevel: 'silent' });
});
afterAll(() => broker.close());

async function printedBy(flags: string, url = broker.url): Promise<string> {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  try {
    await yargs(['perf', url, ...flags.split(' ')])
      .command(perfCommand)
      .strict()
      .fail(false)
      .parseAsync();
    return log.mock.calls.join('\n');
  } finally {
    log.mockRestore();
  }
}

async function perf(flags: string, url?: string): Promise<PerfReport> {
  return JSON.parse(await printedBy(`${flags} --json`, url));
}

async function withChannel<T>(work: (channel: Channel) => Promise<T>): Promise<T> {
  const connection = await connect(broker.url);
  try {
    return await work((await connection.createChannel()).on('error', () => {}));
  } finally {
    await connection.close();
  }
}

async function depthOf(queue: string): Promise<number> {
  return (await withChannel((channel) => channel.checkQueue(queue))).messageCount;
}

async function urlOfServer(onSocket: (socket: Socket) => void): Promise<string> {
  const server = createServer((socket) => onSocket(socket.on('error', () => {}).resume()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `amqp://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

describe('shapes', () => {
  test.each(SHAPE_NAMES.filter((name) => !SHAPES[name].backlog))(
    '%s delivers what it publishes',
    async (name) => {
      const count = name === 'topic' ? 2500 : 120;
      const { phases } = await perf(`--shape ${name} --count ${count}`);
      const { confirm, routing, queues } = SHAPES[name];
      const delivered = routing === 'fanout' ? count * queues : count;
      expect(phases).toMatchObject([
        { name: 'flow', published: count, confirmed: confirm ? count : 0, delivered },
      ]);
      expect(phases[0]?.deliveryLatency?.p50).toBeGreaterThan(0);
      expect(phases[0]?.confirmLatency !== undefined).toBe(confirm);
    },
  );

  test('flags override the parts of a shape', async () => {
    const report = await perf(
      '--shape durable --size 0 --no-ack --no-confirm --queues 3 --in-flight 7 --count 100',
    );
    expect(report.settings).toMatchObject({ size: 0, ack: false, persistent: true, queues: 3, inFlight: 7 });
    expect(report.phases).toMatchObject([{ published: 100, confirmed: 0, delivered: 100 }]);
  });

  test('a timed run waits for what is in flight', async () => {
    const [flow] = (await perf('--shape durable-small --duration 0.1 --warmup 0.05')).phases;
    expect(flow?.published).toBeGreaterThan(0);
    expect(flow).toMatchObject({ delivered: flow?.published, confirmed: flow?.published });
  });

  test('with an ack delay, a consumer with a prefetch of 1 gets one message in each delay', async () => {
    const [flow] = (await perf('--ack-delay 50 --prefetch 1 --count 5')).phases;
    expect(flow).toMatchObject({ delivered: 5 });
    expect(flow?.seconds).toBeGreaterThan(0.19);
  });

  test('a steady rate is never exceeded, and every message is timed', async () => {
    const [flow] = (await perf('--rate 500 --count 51')).phases;
    expect(flow?.seconds).toBeGreaterThanOrEqual(0.1);
    expect(flow?.deliveryLatency?.samples).toBe(51);
  });

  test('the text report has rates and percentiles', async () => {
    const text = await printedBy('--shape durable --count 10');
    expect(text).toMatch(/delivered +[\d,.]+ msg\/s \(10 in all\)/);
    expect(text).toMatch(/publish to confirm +p50 .* p99 .* p99\.9 .* max /);
  });
});

describe('backlog', () => {
  test.each(['--confirm', '--no-confirm --queues 4'])('fills and drains in one go with %s', async (flags) => {
    expect((await perf(`--shape backlog --count 300 ${flags}`)).phases).toMatchObject([
      { name: 'fill', published: 300, delivered: 0 },
      { name: 'drain', published: 0, delivered: 300 },
    ]);
  });

  test('runs one phase at a time, and a refusal leaves the queue alone', async () => {
    const flags = '--shape backlog --queue phased';
    await perf(`${flags} --phase fill --count 300`);
    await expect(perf(`${flags} --phase fill --count 1`)).rejects.toThrow("queue 'phased' already exists");
    await expect(perf(`${flags} --phase drain --count 301`)).rejects.toThrow('holds 300 messages, not 301');
    expect(await depthOf('phased')).toBe(300);
    expect((await perf(`${flags} --phase drain`)).phases).toMatchObject([{ delivered: 300 }]);
    await expect(depthOf('phased')).rejects.toThrow('404');
  });

  test('fills with bodies that all differ', async () => {
    await perf('--shape backlog --queue bodies --phase fill --count 20');
    const bodies = await withChannel(async (channel) => {
      const messages = await Promise.all(Array.from({ length: 20 }, () => channel.get('bodies')));
      return messages.map((message) => (message ? message.content.toString('hex', 4) : 'missing'));
    });
    expect(bodies).not.toContain('missing');
    expect(new Set(bodies).size).toBe(20);
  });

  test('an interrupted fill deletes its queue', async () => {
    const controller = new AbortController();
    const plan = makePlan({
      url: broker.url,
      shape: 'backlog',
      phase: 'fill',
      queue: 'cut-short',
      rate: 100,
    });
    const run = runPlan(plan, controller.signal);
    await expect.poll(() => depthOf('cut-short'), { timeout: 20_000 }).toBeGreaterThan(0);
    controller.abort(new Error('interrupted'));
    await expect(run).rejects.toThrow('interrupted');
    await expect(depthOf('cut-short')).rejects.toThrow('404');
  });
});

describe('failures', () => {
  test('a wrong password is refused, and not printed', async () => {
    const url = Object.assign(new URL(broker.url), { username: 'guest', password: 'hunter2' }).href;
    const failure = await perf('--count 1', url).catch(String);
    expect(failure).toContain('403 ACCESS_REFUSED');
    expect(failure).not.toContain('hunter2');
  });

  test('a closed port', async () => {
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    const address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    await once(server.close(), 'close');
    await expect(perf('--count 1', `amqp://${address}`)).rejects.toThrow(
      `cannot connect to ${address}: ECONNREFUSED`,
    );
  });

  test('a server that is silent, or speaks something else', async () => {
    const silent = await urlOfServer(() => {});
    await expect(perf('--timeout 0.2', silent)).rejects.toThrow('no connection.start within 0.2 s');
    const http = await urlOfServer((socket) => socket.end('HTTP/1.1 400 Bad Request\r\n\r\n'));
    await expect(perf('--count 1', http)).rejects.toThrow('does not speak AMQP 0-9-1');
  });

  test('a channel closed by the broker', async () => {
    await expect(perf('--shape backlog --phase drain --queue absent')).rejects.toThrow(
      'the broker closed the channel: 404 NOT_FOUND',
    );
  });

  test('a delivery of the wrong size', async () => {
    await perf('--shape backlog --queue sized --phase fill --count 5 --size 10');
    await expect(perf('--shape backlog --queue sized --phase drain')).rejects.toThrow(
      'a body of 10 bytes was delivered, not 1000',
    );
  });

  test('deliveries that never come', async () => {
    await withChannel(async (channel) => {
      await channel.assertQueue('held', { arguments: { 'x-single-active-consumer': true } });
      await channel.prefetch(1);
      await channel.consume('held', () => {});
      for (let sent = 0; sent < 3; sent++) channel.sendToQueue('held', Buffer.alloc(1000));
      await expect.poll(() => depthOf('held')).toBe(2);
      await expect(perf('--shape backlog --queue held --phase drain --timeout 1')).rejects.toThrow(
        'no progress for 1 s (0 published, 0 confirmed, 0 delivered)',
      );
    });
  });

  test.each([
    ['--in-flight 0', '--in-flight must be a whole number from 1'],
    ['--rate fast', '--rate must be a number'],
    ['--count 5 --duration 1', '--count cannot be combined'],
    ['--phase fill --queue q', '--phase needs --shape backlog'],
    ['--shape backlog --phase fill', '--phase and --queue must be given together'],
  ])('%s is refused', async (flags, message) => {
    await expect(perf(flags)).rejects.toThrow(message);
  });
});
