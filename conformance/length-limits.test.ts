import { describe, expect } from 'vitest';
import { bodyOf } from './support/client.ts';
import { test } from './support/test.ts';

describe('drop-head, the default', () => {
  test.for([
    [{ 'x-max-length': 2 }, ['1', '2', '3', '4'], ['3', '4']],
    [{ 'x-max-length': 2, 'x-overflow': 'drop-head' }, ['1', '2', '3'], ['2', '3']],
    [{ 'x-max-length': 0 }, ['1'], []],
    [{ 'x-max-length-bytes': 6 }, ['aa', 'bb', 'cc'], ['aa', 'bb', 'cc']],
    [{ 'x-max-length-bytes': 6 }, ['aa', 'bb', 'cc', 'ddd'], ['cc', 'ddd']],
    [{ 'x-max-length-bytes': 6 }, ['aa', 'too large'], []],
    [{ 'x-max-length-bytes': 0 }, ['a'], []],
    [{ 'x-max-length': 2, 'x-max-length-bytes': 100 }, ['1', '2', '3'], ['2', '3']],
    [{ 'x-max-length': 100, 'x-max-length-bytes': 2 }, ['1', '2', '3'], ['2', '3']],
  ])('with %j, %j leaves %j', async ([args, sent, left], { client }) => {
    expect(await client.drain(await client.queueWith(sent, args))).toEqual(left);
  });

  test('counts bodies and not properties', async ({ client }) => {
    const queue = await client.queue({ 'x-max-length-bytes': 4 });
    await client.send(queue, ['aa', 'bb'], { headers: { padding: 'x'.repeat(1000) } });
    expect(await client.drain(queue)).toEqual(['aa', 'bb']);
  });

  test.for(['x-max-length', 'x-max-length-bytes'])(
    '%s counts ready messages only',
    async (arg, { client }) => {
      const queue = await client.queueWith(['1', '2'], { [arg]: 2 });
      await client.take(queue);
      await client.take(queue);
      await client.send(queue, ['3', '4']);
      expect(await client.drain(queue)).toEqual(['3', '4']);
    },
  );

  test('a limit of 0 still delivers to a consumer that is ready', async ({ client }) => {
    const queue = await client.queue({ 'x-max-length': 0 });
    const consumer = await client.consume(queue);
    await client.send(queue, ['1', '2']);
    expect(await consumer.bodies(2)).toEqual(['1', '2']);
  });

  test('a requeue over the limit drops from the front', async ({ client }) => {
    const { queue, dead } = await client.deadLettering({ 'x-max-length': 1 });
    await client.send(queue, 'old');
    const old = await client.take(queue);
    await client.send(queue, 'new');
    client.channel.nack(old);
    expect(bodyOf(await client.take(dead))).toBe('old');
    expect(await client.drain(queue)).toEqual(['new']);
  });
});

describe.for(['reject-publish', 'reject-publish-dlx'])('%s', (overflow) => {
  test.for(['x-max-length', 'x-max-length-bytes'])(
    'nacks a message over %s, with no return, until there is room',
    async (arg, { client }) => {
      const queue = await client.queueWith(['1', '2'], { [arg]: 2, 'x-overflow': overflow });
      await expect(client.send(queue, '3', { mandatory: true })).rejects.toThrow('nacked');
      await client.take(queue);
      await client.send(queue, '4');
      expect(await client.drain(queue)).toEqual(['2', '4']);
      expect(client.returned).toEqual([]);
    },
  );

  test('does not keep the message from other queues', async ({ client }) => {
    const full = await client.queueWith(['1'], { 'x-max-length': 1, 'x-overflow': overflow });
    const open = await client.queue();
    await expect(client.send(full, 'shared', { CC: [open] })).rejects.toThrow('nacked');
    expect(bodyOf(await client.take(open))).toBe('shared');
  });
});

test.for([
  ['reject-publish', 'does not dead-letter', ['rejected']],
  ['reject-publish-dlx', 'dead-letters', ['maxlen', 'rejected']],
])('%s %s the refused message', async ([overflow, , reasons], { client }) => {
  const { queue, dead } = await client.deadLettering({ 'x-max-length': 1, 'x-overflow': overflow });
  await client.send(queue, 'rejected');
  await expect(client.send(queue, 'maxlen')).rejects.toThrow('nacked');
  await client.rejectNext(queue);
  for (const reason of reasons) {
    const message = await client.take(dead);
    expect([bodyOf(message), message.properties.headers['x-first-death-reason']]).toEqual([reason, reason]);
  }
});
