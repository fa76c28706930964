import { expect } from 'vitest';
import { differs } from './support/broker.ts';
import { channelError, theQueue } from './support/errors.ts';
import { test } from './support/test.ts';

const TEN_YEARS_MS = 315_360_000_000;

test('a negative TTL is refused with the reason', async ({ raw, names }) => {
  const queue = names.queue();
  expect(await raw.refusal('queue.declare', { queue, arguments: { 'x-message-ttl': -1 } })).toEqual(
    channelError(
      406,
      `invalid arg 'x-message-ttl' for ${theQueue(queue)}: {value_negative,-1}`,
      'queue.declare',
    ),
  );
});

test.for([
  ['x-message-ttl', '1000'],
  ['x-message-ttl', 1.5],
  ['x-message-ttl', null],
  ['x-message-ttl', TEN_YEARS_MS + 1],
  ['x-expires', 0],
  ['x-expires', -1],
  ['x-expires', '1000'],
  ['x-expires', TEN_YEARS_MS + 1],
  ['x-max-length', -1],
  ['x-max-length', '1'],
  ['x-max-length-bytes', -1],
  ['x-max-length-bytes', 1.5],
  ['x-max-priority', 256],
  ['x-max-priority', '5'],
  ['x-overflow', 'explode'],
  ['x-queue-type', 'unheard-of'],
  ['x-dead-letter-routing-key', 'without-an-exchange'],
  ['x-max-age', '7D'],
])('%s = %j is refused, and no queue is made', async ([arg, value], { client, raw, names }) => {
  const queue = names.queue();
  expect(await raw.refusal('queue.declare', { queue, arguments: { [arg]: value } })).toEqual(
    channelError(406, `invalid arg '${arg}' for ${theQueue(queue)}…`, 'queue.declare'),
  );
  expect(await client.exists('Queue', queue)).toBe(false);
});

test.for([
  ['x-message-ttl', 0],
  ['x-message-ttl', TEN_YEARS_MS],
  ['x-expires', TEN_YEARS_MS],
  ['x-max-length', 0],
  ['x-max-length-bytes', 0],
  ['x-max-priority', 255],
  ['x-overflow', 'drop-head'],
  ['x-queue-type', 'classic'],
  ['x-queue-mode', 'lazy'],
  ['x-queue-mode', 'default'],
  ['x-dead-letter-exchange', ''],
  ['x-unheard-of', 'anything'],
])('%s = %j is accepted', async ([arg, value], { raw, names }) => {
  const queue = names.queue();
  expect(await raw.call('queue.declare', { queue, arguments: { [arg]: value } })).toMatchObject({ queue });
});

test('a dead-letter exchange that is not a string is refused', async ({ raw, names }) => {
  const declare = { queue: names.queue(), arguments: { 'x-dead-letter-exchange': 5 } };
  expect(await raw.refusal('queue.declare', declare)).toEqual(channelError(406, undefined, 'queue.declare'));
});

test('x-delivery-limit on a classic queue is for Leveret only', async ({ raw, names }) => {
  const reply = await raw.reply('queue.declare', {
    queue: names.queue(),
    arguments: { 'x-delivery-limit': 3 },
  });
  expect(reply).toMatchObject(
    differs({ leveret: { method: 'queue.declare-ok' }, rabbitmq: { method: 'channel.close', code: 406 } }),
  );
});

test('a queue may be neither durable nor exclusive, and outlives its connection', async ({
  client,
  connect,
}) => {
  const creator = await connect();
  const queue = await creator.queue({}, { durable: false, exclusive: false });
  await creator.send(queue, 'kept');
  await creator.close();
  expect(await client.drain(queue)).toEqual(['kept']);
});

test('the queue type `undefined` is none, except in RabbitMQ 3', async ({ raw, names }) => {
  const declare = { queue: names.queue(), durable: true, arguments: { 'x-queue-type': 'undefined' } };
  expect((await raw.reply('queue.declare', declare)).method).toBe(
    differs({ leveret: 'queue.declare-ok', rabbitmq3: 'channel.close', rabbitmq4: 'queue.declare-ok' }),
  );
});
