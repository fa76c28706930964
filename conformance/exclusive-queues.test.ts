import { expect } from 'vitest';
import { channelError, theQueue } from './support/errors.ts';
import { test } from './support/test.ts';
import { until } from './support/wait.ts';

const locked = (queue, method) =>
  channelError(405, `cannot obtain exclusive access to locked ${theQueue(queue)}. …`, method);

test('an exclusive queue outlives its channel, and serves the others of its connection', async ({
  client,
}) => {
  const channel = await client.openChannel();
  const { queue } = await channel.assertQueue('', { exclusive: true });
  await channel.close();
  await client.send(queue, 'still here');
  expect(await client.drain(queue)).toEqual(['still here']);
});

test('it is gone by connection.close-ok', async ({ client, raw }) => {
  const { queue } = await raw.call('queue.declare', { exclusive: true });
  await raw.connection.control.call('connection.close', { code: 200 });
  expect(await client.exists('Queue', queue)).toBe(false);
});

test('it goes when the socket breaks', async ({ raw, openRaw }) => {
  const owner = await openRaw();
  const { queue } = await owner.call('queue.declare', { exclusive: true });
  const probe = async () => (await raw.refusal('queue.declare', { queue, passive: true })).code;
  expect(await probe()).toBe(405);
  owner.connection.destroy();
  await until('the queue to go', async () => (await probe()) === 404);
});

test('it is never durable, so that flag makes no difference', async ({ client }) => {
  const queue = await client.queue({}, { exclusive: true, durable: true });
  expect(await client.channel.assertQueue(queue, { exclusive: true, durable: false })).toMatchObject({
    queue,
  });
});

test('other connections may publish to it', async ({ client, connect }) => {
  const queue = await client.queue({}, { exclusive: true });
  await (await connect()).send(queue, 'from outside');
  expect(await client.drain(queue)).toEqual(['from outside']);
});

test.for([
  ['queue.declare', { exclusive: true }],
  ['queue.declare', { passive: true }],
  ['queue.bind', { exchange: 'amq.direct' }],
  ['queue.purge', {}],
  ['queue.delete', {}],
  ['basic.get', {}],
  ['basic.consume', {}],
])('other connections are locked out of %s %j', async ([method, fields], { client, raw }) => {
  const queue = await client.queue({}, { exclusive: true });
  expect(await raw.refusal(method, { queue, ...fields })).toEqual(locked(queue, method));
});

test.for([true, false])(
  'a queue with exclusive=%s cannot be redeclared as the opposite',
  async (exclusive, { raw, names }) => {
    const queue = names.queue();
    await raw.call('queue.declare', { queue, exclusive });
    expect(await raw.refusal('queue.declare', { queue, exclusive: !exclusive })).toEqual(
      locked(queue, 'queue.declare'),
    );
    await raw.call('queue.delete', { queue });
  },
);
