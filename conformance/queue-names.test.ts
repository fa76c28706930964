import { describe, expect } from 'vitest';
import { channelError } from './support/errors.ts';
import { test } from './support/test.ts';

describe('a server-named queue', () => {
  test('is amq.gen- and 22 base64url characters, new each time', async ({ raw }) => {
    const first = await raw.call('queue.declare', { exclusive: true });
    const second = await raw.call('queue.declare', { exclusive: true });
    expect(first.queue).toMatch(/^amq\.gen-[\w-]{22}$/);
    expect(second.queue).not.toBe(first.queue);
  });

  test('passes a passive declare but not an active one', async ({ raw }) => {
    const { queue } = await raw.call('queue.declare', { exclusive: true });
    expect(await raw.call('queue.declare', { queue, passive: true })).toMatchObject({ queue });
    expect(await raw.refusal('queue.declare', { queue, exclusive: true })).toEqual(
      channelError(403, `queue name '${queue}' contains reserved prefix 'amq.*'`),
    );
  });
});

describe('the empty queue name', () => {
  test('means the queue last declared on the channel', async ({ client, raw, names }) => {
    const [earlier, last] = [names.queue(), names.queue()];
    await raw.call('queue.declare', { queue: earlier });
    await raw.call('queue.declare', { queue: last });
    await client.send(last, ['1', '2', '3']);

    expect(await raw.call('basic.get', { noAck: true })).toMatchObject({ body: '1' });
    expect(await raw.call('queue.purge')).toMatchObject({ messageCount: 2 });
    const { consumerTag } = await raw.call('basic.consume');
    expect(await client.channel.checkQueue(last)).toMatchObject({ consumerCount: 1 });
    await raw.call('basic.cancel', { consumerTag });
    await raw.call('queue.delete');
    expect([await client.exists('Queue', earlier), await client.exists('Queue', last)]).toEqual([
      true,
      false,
    ]);
  });

  test.for(['basic.get', 'basic.consume', 'queue.purge', 'queue.delete', 'queue.bind'])(
    'is refused by %s on a channel that has declared none',
    async (method, { raw }) => {
      await raw.call('queue.declare', { exclusive: true });
      const other = await raw.connection.openChannel();
      expect(await other.refusal(method, { exchange: 'amq.direct' })).toEqual(
        channelError(404, 'no previously declared queue', method),
      );
    },
  );

  test("with an empty key binds by that queue's name", async ({ client, raw, names }) => {
    const [exchange, queue] = [await client.exchange('direct'), names.queue()];
    await raw.call('queue.declare', { queue });
    await raw.call('queue.bind', { exchange });
    await client.publish(exchange, '', 'empty key');
    await client.publish(exchange, queue, 'name as key');
    expect(await client.drain(queue)).toEqual(['name as key']);
  });
});

test('CR and LF are stripped from declared names', async ({ client, raw, names }) => {
  const [queue, exchange] = [names.queue(), names.exchange()];
  expect(await raw.call('queue.declare', { queue: `\r${queue}\n` })).toMatchObject({ queue });
  await raw.call('exchange.declare', { exchange: `\n${exchange}\r\n`, type: 'direct' });
  expect([await client.exists('Queue', queue), await client.exists('Exchange', exchange)]).toEqual([
    true,
    true,
  ]);
});

test('a name may be 255 bytes of any text', async ({ client, names }) => {
  const queue = names.queue(`${names.queue()} /ü☃`.padEnd(252, '.'));
  await client.channel.assertQueue(queue);
  await client.send(queue, 'found');
  expect(Buffer.byteLength(queue)).toBe(255);
  expect((await client.take(queue)).fields.routingKey).toBe(queue);
});
