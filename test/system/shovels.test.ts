import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { LEVERET_BIN } from '../../bench/leveret-process.js';
import { refusalCases } from '../shovels/refusal-cases.js';
import { STREAM, streamCases } from '../shovels/stream-cases.js';
import { openChannel, temporaryFolder, testBroker, until } from '../support/broker.js';
import { ALL, apiAs } from '../support/http.js';
import { numberedBody, numberOf, publishNumbered, range } from '../support/numbered.js';
import type { BrokerProcess } from '../support/processes.js';
import { PROMPT_STATISTICS, startRabbitMq } from '../support/rabbitmq.js';
import { drain, shovelsOf, sorted } from '../support/shovels.js';

const PASSWORD = 'p@ss/word';
const SIZE_LIMIT = 'max_message_size = 100000';
const QUEUES = ['orders', 'invoices'];

let rabbitMq: BrokerProcess;

beforeAll(async () => {
  rabbitMq = await startRabbitMq({
    management: true,
    plugins: ['rabbitmq_shovel'],
    config: [...PROMPT_STATISTICS, SIZE_LIMIT],
  });
});
afterAll(() => rabbitMq?.stop());

/** The commands of the guide's steps 1, 2 and 4, as functions that run them against these brokers. */
async function stepsOfGuide(broker) {
  const manual = await readFile(new URL('../../docs/shovels.md', import.meta.url), 'utf8');
  const guide = manual.split('\n## ').find((section) => section.startsWith('Moving a live system'));
  const cwd = await temporaryFolder();
  let exported = '';
  return Array.from(guide.matchAll(/```sh\n(.*?)```/gs), ([, commands]) => async () => {
    const script =
      `set -e; leveret() { '${process.execPath}' '${LEVERET_BIN}' "$@"; }\n${exported}\n${commands}`
        .replaceAll('http://rabbit:15672', rabbitMq.httpUrl)
        .replaceAll('rabbit:5672', new URL(rabbitMq.url).host);
    exported += commands.match(/^export .*\n/m) ?? '';
    const env = { PATH: process.env.PATH, PASSWORD, LEVERET_URL: broker.httpUrl };
    return (await promisify(execFile)('bash', ['-c', script], { cwd, env })).stdout;
  });
}

function theirApi() {
  return apiAs(rabbitMq, 'guest:guest', { headers: { 'content-type': 'application/json' } });
}

function shopAt({ url }) {
  return openChannel({ url: `amqp://app:secret@${new URL(url).host}/shop` });
}

test('the guide moves a live system off RabbitMQ, and every message is handled once', async () => {
  await theirApi().post('definitions', {
    vhosts: [{ name: 'shop' }],
    users: [
      { name: 'admin', password: PASSWORD, tags: 'administrator' },
      { name: 'app', password: 'secret', tags: '' },
    ],
    permissions: ['admin', 'app'].map((user) => ({ user, vhost: 'shop', ...ALL })),
  });
  const old = (await shopAt(rabbitMq)).channel;
  await old.assertExchange('sales', 'fanout');
  await old.assertQueue('orders', { arguments: { 'x-queue-type': 'quorum' } });
  await old.assertQueue('invoices', { maxPriority: 3 });
  for (const queue of QUEUES) await old.bindQueue(queue, 'sales', '');

  const handled = { orders: [], invoices: [] };
  const consumeAt = async (broker) => {
    const { channel } = await shopAt(broker);
    await channel.prefetch(5);
    for (const queue of QUEUES) {
      const handle = (message) => {
        handled[queue].push(numberOf(message.content));
        channel.ack(message);
      };
      await channel.consume(queue, handle, { consumerTag: queue });
    }
    return channel;
  };
  let publisher = old;
  let published = 0;
  const publish = (count) => {
    for (const _ of range(0, count))
      publisher.publish('sales', '', numberedBody(published++), { persistent: true });
    return publisher.waitForConfirms();
  };
  const oldConsumer = await consumeAt(rabbitMq);
  await oldConsumer.cancel('invoices');
  await publish(2000);
  let isLive = true;
  const traffic = (async () => {
    while (isLive) await publish(1);
  })();

  const broker = await testBroker();
  const [importDefinitions, shovelBacklog, deleteShovels] = await stepsOfGuide(broker);
  await importDefinitions();
  expect(await shovelBacklog()).toContain('move-invoices');
  await consumeAt(broker);
  await oldConsumer.cancel('orders');
  await until(() => handled.invoices.length > 2000);
  await oldConsumer.close();
  publisher = (await shopAt(broker)).channel;
  const atSwitch = published;
  await until(() => published > atSwitch + 100);
  isLive = false;
  await traffic;

  await until(() => QUEUES.every((queue) => new Set(handled[queue]).size === published));
  await deleteShovels();
  for (const queue of QUEUES) {
    await expect.poll(() => old.checkQueue(queue)).toMatchObject({ messageCount: 0, consumerCount: 0 });
    expect(sorted(handled[queue])).toEqual(range(0, published));
  }
  expect(await apiAs(broker).get('shovels')).toEqual([]);
});

test("RabbitMQ runs Leveret's exported shovel with the same result, and Leveret takes RabbitMQ's export", async () => {
  const [first, second] = [await testBroker(), await testBroker()];
  await shovelsOf(first).put('same', {
    'src-queue': 'from',
    'dest-queue': 'to',
    'dest-add-forward-headers': true,
    'dest-add-timestamp-header': true,
    'dest-publish-properties': { app_id: 'mover', delivery_mode: 2 },
    'reconnect-delay': 1,
  });
  const { parameters } = await apiAs(first).get('definitions');
  await theirApi().post('definitions', { parameters });
  await apiAs(second).post('definitions', {
    parameters: (await theirApi().get('definitions')).parameters,
  });

  const [theirs, ours] = await Promise.all(
    [rabbitMq, second].map(async (broker) => {
      const { channel } = await openChannel(broker);
      for (const queue of ['from', 'to']) await channel.assertQueue(queue);
      await publishNumbered(channel, 'from', [1], {
        headers: { 'x-shovelled': [{ earlier: 1 }] },
        priority: 3,
      });
      return until(() => channel.get('to'));
    }),
  );
  theirs.properties.headers['x-shovelled'][0]['shovelled-by'] = expect.any(String);
  theirs.properties.headers['x-shovelled-timestamp'] = expect.closeTo(Date.now() / 1000, -2);
  expect(ours).toEqual(theirs);
});

describe.each([3, 4] as const)('with RabbitMQ %i at one end', (series) => {
  let far: BrokerProcess;
  beforeAll(async () => {
    far = series === 3 ? rabbitMq : await startRabbitMq({ series, config: [SIZE_LIMIT] });
  });
  afterAll(() => (far === rabbitMq ? undefined : far?.stop()));

  streamCases(async () => far);
  refusalCases(async () => far);

  test('a shovel that is edited between a stream there and one here skips nothing, and leaves no group', async () => {
    const broker = await testBroker();
    const [here, there] = [(await openChannel(broker)).channel, (await openChannel(far)).channel];
    const shovels = shovelsOf(broker);
    const value = { 'src-queue': 'on-both', 'dest-queue': 'b' };
    for (const channel of [here, there]) await channel.assertQueue('on-both', STREAM);
    await shovels.put('s', value);
    await shovels.reaches('s', { state: 'running' });
    await publishNumbered(there, 'on-both', range(0, 10));
    await shovels.put('s', { ...value, 'src-uri': far.url });
    await shovels.reaches('s', { forwarded: 10 });
    await publishNumbered(here, 'on-both', range(10, 15));
    await shovels.put('s', value);
    await shovels.reaches('s', { forwarded: 5 });
    expect(await drain(here, 'b')).toEqual(range(0, 15));
    await shovels.delete('s');
    await expect.poll(() => apiAs(broker).get('queues/%2F/on-both/groups')).toEqual([]);
  });

  test('a body that is too large is parked, and those around it arrive once', async () => {
    const broker = await testBroker();
    const [here, there] = [(await openChannel(broker)).channel, (await openChannel(far)).channel];
    await here.assertQueue('a');
    for (const number of range(0, 200))
      here.sendToQueue('a', numberedBody(number, number === 150 ? 200_000 : 100), { persistent: true });
    const shovels = shovelsOf(broker);
    await shovels.put('s', { 'src-queue': 'a', 'dest-uri': far.url, 'dest-queue': 'sized' });
    await shovels.reaches('s', { forwarded: 199, parked: 1, reason: expect.stringContaining('larger than') });
    expect(await drain(there, 'sized')).toEqual(range(0, 200).filter((number) => number !== 150));
  });
});
