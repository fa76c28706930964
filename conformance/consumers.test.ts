import { describe, expect } from 'vitest';
import { channelError, connectionError, QUIET, theQueue } from './support/errors.ts';
import { test } from './support/test.ts';

describe('basic.consume', () => {
  test('consume-ok comes before the first delivery', async ({ client, raw }) => {
    const queue = await client.queueWith(['waiting']);
    raw.send('basic.consume', { queue, consumerTag: 'mine' });
    expect([await raw.next(), await raw.next()]).toMatchObject([
      { method: 'basic.consume-ok', consumerTag: 'mine' },
      {
        method: 'basic.deliver',
        consumerTag: 'mine',
        redelivered: false,
        routingKey: queue,
        body: 'waiting',
      },
    ]);
  });

  test('an empty tag becomes amq.ctag- and 22 characters', async ({ client }) => {
    const queue = await client.queue();
    const [first, second] = [await client.consume(queue), await client.consume(queue)];
    expect(first.tag).toMatch(/^amq\.ctag-[\w-]{22}$/);
    expect(second.tag).not.toBe(first.tag);
  });

  test('a tag in use on the channel closes the connection', async ({ client, raw }) => {
    await raw.call('basic.consume', { queue: await client.queue(), consumerTag: 'c' });
    expect(await raw.refusal('basic.consume', { queue: await client.queue(), consumerTag: 'c' })).toEqual(
      connectionError(530, "attempt to reuse consumer tag 'c'", 'basic.consume'),
    );
  });

  test('a tag may be used on another channel, and again after a cancel', async ({ client, raw }) => {
    const consume = { queue: await client.queue(), consumerTag: 'c' };
    await raw.call('basic.consume', consume);
    await (await raw.connection.openChannel()).call('basic.consume', consume);
    await raw.call('basic.cancel', consume);
    await raw.call('basic.consume', consume);
    expect(await client.channel.checkQueue(consume.queue)).toMatchObject({ consumerCount: 2 });
  });

  test.for([
    [true, false],
    [false, true],
    [true, true],
  ])(
    'exclusive=%s keeps out exclusive=%s until it is cancelled',
    async ([held, exclusive], { client, raw }) => {
      const queue = await client.queue();
      const consumer = await client.consume(queue, { exclusive: held });
      expect(await raw.refusal('basic.consume', { queue, exclusive })).toEqual(
        channelError(403, `${theQueue(queue)} in exclusive use`, 'basic.consume'),
      );
      await client.channel.cancel(consumer.tag);
      await raw.call('basic.consume', { queue, exclusive });
    },
  );
});

describe('basic.cancel', () => {
  test('stops deliveries, and leaves unacknowledged ones on the channel', async ({ client }) => {
    const queue = await client.queueWith(['acked', 'held']);
    const consumer = await client.consume(queue);
    await consumer.waitFor(2);
    await client.channel.cancel(consumer.tag);
    await client.send(queue, 'later');
    expect(await client.drain(queue)).toEqual(['later']);

    client.channel.ack(consumer.messages[0]);
    await client.channel.recover();
    expect(await client.take(queue)).toMatchObject({
      content: Buffer.from('held'),
      fields: { redelivered: true, messageCount: 0 },
    });
  });
});

describe('when a queue is deleted under a consumer', () => {
  test('a client that announced consumer_cancel_notify gets basic.cancel', async ({ client, raw }) => {
    const queue = await client.queue();
    await raw.call('basic.consume', { queue, consumerTag: 'c' });
    await client.channel.deleteQueue(queue);
    expect(await raw.next()).toMatchObject({ method: 'basic.cancel', consumerTag: 'c', noWait: true });
    await raw.call('basic.consume', { queue: await client.queue(), consumerTag: 'c' });
  });

  test('any other client is not told', async ({ client, raw, openRaw }) => {
    const queue = await client.queue();
    const unaware = await openRaw({ properties: {} });
    await unaware.call('basic.consume', { queue });
    await raw.call('basic.consume', { queue });
    await client.channel.deleteQueue(queue);
    await raw.expect('basic.cancel');
    expect(await unaware.roundTrip()).toMatchObject(QUIET);
  });
});

describe('message counts', () => {
  test('declare-ok counts ready messages only, and consumers', async ({ client }) => {
    const queue = await client.queueWith(['1', '2', '3']);
    await client.channel.prefetch(1);
    await (await client.consume(queue)).waitFor(1);
    expect(await client.channel.checkQueue(queue)).toEqual({ queue, messageCount: 2, consumerCount: 1 });
  });

  test('get-ok counts those left behind, down to get-empty', async ({ client, raw }) => {
    const queue = await client.queueWith(['1', '2']);
    expect(await raw.call('basic.get', { queue })).toMatchObject({ body: '1', messageCount: 1 });
    expect(await raw.call('basic.get', { queue })).toMatchObject({ body: '2', messageCount: 0 });
    expect(await raw.reply('basic.get', { queue })).toMatchObject({ method: 'basic.get-empty' });
  });
});
