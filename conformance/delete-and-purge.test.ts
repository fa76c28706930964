import { describe, expect } from 'vitest';
import { channelError, theExchange, theQueue } from './support/errors.ts';
import { test } from './support/test.ts';

describe('queue.delete', () => {
  test('counts the messages, and takes them and the bindings with it', async ({ client }) => {
    const exchange = await client.exchange('fanout');
    const queue = await client.boundQueue(exchange);
    await client.send(queue, ['1', '2']);
    expect(await client.channel.deleteQueue(queue)).toEqual({ messageCount: 2 });

    await client.channel.assertQueue(queue, { durable: false });
    await client.publish(exchange, '', 'unbound');
    expect(await client.drain(queue)).toEqual([]);
  });

  test('if-empty is refused while there are messages', async ({ client, raw }) => {
    const queue = await client.queueWith(['1']);
    expect(await raw.refusal('queue.delete', { queue, ifEmpty: true })).toEqual(
      channelError(406, `${theQueue(queue)} not empty`, 'queue.delete'),
    );
    expect(await client.drain(queue)).toEqual(['1']);
    await raw.call('queue.delete', { queue, ifEmpty: true });
    expect(await client.exists('Queue', queue)).toBe(false);
  });

  test('if-unused is refused while there are consumers', async ({ client, raw }) => {
    const queue = await client.queue();
    const consumer = await client.consume(queue);
    expect(await raw.refusal('queue.delete', { queue, ifUnused: true })).toEqual(
      channelError(406, `${theQueue(queue)} in use`, 'queue.delete'),
    );
    await client.channel.cancel(consumer.tag);
    await raw.call('queue.delete', { queue, ifUnused: true });
    expect(await client.exists('Queue', queue)).toBe(false);
  });

  test('leaves unacknowledged deliveries that can still be settled', async ({ client }) => {
    const queue = await client.queueWith(['acked', 'requeued']);
    const [acked, requeued] = [await client.take(queue), await client.take(queue)];
    await client.channel.deleteQueue(queue);
    await client.channel.assertQueue(queue, { durable: false });
    client.channel.ack(acked);
    client.channel.nack(requeued);
    expect(await client.drain(queue)).toEqual([]);
  });
});

describe('exchange.delete', () => {
  test('if-unused is refused while there are bindings', async ({ client, raw }) => {
    const exchange = await client.exchange('direct');
    const queue = await client.boundQueue(exchange, 'key');
    expect(await raw.refusal('exchange.delete', { exchange, ifUnused: true })).toEqual(
      channelError(406, `${theExchange(exchange)} in use`, 'exchange.delete'),
    );
    await client.channel.unbindQueue(queue, exchange, 'key');
    await raw.call('exchange.delete', { exchange, ifUnused: true });
    expect(await client.exists('Exchange', exchange)).toBe(false);
  });

  test('takes the bindings from it and to it', async ({ client }) => {
    const [source, exchange] = [await client.exchange('fanout'), await client.exchange('fanout')];
    await client.channel.bindExchange(exchange, source, '');
    const old = await client.boundQueue(exchange);
    await client.channel.deleteExchange(exchange);

    await client.channel.assertExchange(exchange, 'fanout', { durable: false });
    const fresh = await client.boundQueue(exchange);
    await client.publish(source, '', 'through the source');
    await client.publish(exchange, '', 'direct');
    expect(await client.drain(old)).toEqual([]);
    expect(await client.drain(fresh)).toEqual(['direct']);
  });

  test('reaches a channel that has been publishing to it', async ({ client, raw }) => {
    const exchange = await client.exchange('fanout');
    const queue = await client.boundQueue(exchange);
    raw.publish({ exchange });
    await client.take(queue);
    await client.channel.deleteExchange(exchange);
    raw.publish({ exchange });
    expect(await raw.error()).toEqual(channelError(404, `no ${theExchange(exchange)}`));
  });
});

test('queue.purge removes and counts ready messages only', async ({ client }) => {
  const queue = await client.queueWith(['held', '2', '3']);
  const held = await client.take(queue);
  expect(await client.channel.purgeQueue(queue)).toEqual({ messageCount: 2 });
  client.channel.nack(held);
  await client.waitForCount(queue, 1);
  expect(await client.drain(queue)).toEqual(['held']);
});
