import { describe, expect } from 'vitest';
import { test } from './support/test.ts';
import { until } from './support/wait.ts';

const autoDelete = { autoDelete: true };

describe('an auto-delete queue', () => {
  test('goes with its last consumer, before cancel-ok', async ({ client }) => {
    const queue = await client.queue({}, autoDelete);
    const [first, second] = [await client.consume(queue), await client.consume(queue)];
    await client.channel.cancel(first.tag);
    expect(await client.exists('Queue', queue)).toBe(true);
    await client.channel.cancel(second.tag);
    expect(await client.exists('Queue', queue)).toBe(false);
  });

  test("goes when its last consumer's channel closes", async ({ client }) => {
    const queue = await client.queue({}, autoDelete);
    const channel = await client.openChannel();
    await client.consume(queue, {}, channel);
    expect(await client.exists('Queue', queue)).toBe(true);
    await channel.close();
    await until('the queue to go', async () => !(await client.exists('Queue', queue)));
  });

  test('stays if it never had a consumer, and basic.get is none', async ({ client, connect }) => {
    const creator = await connect();
    const queue = await creator.queue({}, autoDelete);
    await creator.send(queue, 'got');
    expect(await creator.drain(queue)).toEqual(['got']);
    await creator.close();
    expect(await client.exists('Queue', queue)).toBe(true);
  });
});

describe('an auto-delete exchange', () => {
  test('goes with its last binding', async ({ client }) => {
    const exchange = await client.exchange('direct', autoDelete);
    const [first, second] = [await client.boundQueue(exchange, 'a'), await client.boundQueue(exchange, 'b')];
    await client.channel.unbindQueue(first, exchange, 'a');
    expect(await client.exists('Exchange', exchange)).toBe(true);
    await client.channel.unbindQueue(second, exchange, 'b');
    expect(await client.exists('Exchange', exchange)).toBe(false);
  });

  test("goes when a queue's deletion removes that binding, and so on upstream", async ({ client }) => {
    const [upstream, exchange] = [
      await client.exchange('fanout', autoDelete),
      await client.exchange('fanout', autoDelete),
    ];
    await client.channel.bindExchange(exchange, upstream, '');
    await client.channel.deleteQueue(await client.boundQueue(exchange));
    expect(await client.exists('Exchange', exchange)).toBe(false);
    expect(await client.exists('Exchange', upstream)).toBe(false);
  });

  test('counts outgoing bindings only', async ({ client }) => {
    const [source, destination] = [
      await client.exchange('fanout', autoDelete),
      await client.exchange('fanout', autoDelete),
    ];
    await client.channel.bindExchange(destination, source, '');
    await client.channel.unbindExchange(destination, source, '');
    expect(await client.exists('Exchange', source)).toBe(false);
    expect(await client.exists('Exchange', destination)).toBe(true);
  });
});
