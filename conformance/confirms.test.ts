import { describe, expect } from 'vitest';
import { channelError, QUIET } from './support/errors.ts';
import { unique } from './support/names.ts';
import { encodeProperties } from './support/properties.ts';
import { test } from './support/test.ts';

/** Reads confirms until `tags` are all answered. They may use `multiple` and come in any order, but not twice. */
async function outcomes(raw, tags) {
  const answers = {};
  while (tags.some((tag) => !answers[tag])) {
    const { method, deliveryTag, multiple } = await raw.next();
    const open = tags.filter((tag) => !answers[tag]);
    expect(open, method).toContain(deliveryTag);
    for (const tag of open) if (multiple ? tag <= deliveryTag : tag === deliveryTag) answers[tag] = method;
  }
  return tags.map((tag) => answers[tag]);
}

describe('confirms', () => {
  test('count from 1 at the first publish after confirm.select, and a second select changes nothing', async ({
    client,
    raw,
  }) => {
    const routingKey = await client.queue();
    raw.publish({ routingKey });
    for (const deliveryTag of [1, 2]) {
      await raw.call('confirm.select');
      raw.publish({ routingKey });
      expect(await raw.next()).toMatchObject({ method: 'basic.ack', deliveryTag });
    }
  });

  test('count per channel', async ({ client, raw }) => {
    const routingKey = await client.queue();
    for (const channel of [raw, await raw.connection.openChannel()]) {
      await channel.call('confirm.select');
      channel.publish({ routingKey });
      expect(await channel.next()).toMatchObject({ method: 'basic.ack', deliveryTag: 1 });
    }
  });

  test('answer each of a mix of publishes once, and rightly', async ({ client, raw }) => {
    const durable = await client.queue({}, { durable: true });
    const full = await client.queue({ 'x-max-length': 0, 'x-overflow': 'reject-publish' });
    const kinds = [
      { routingKey: durable, deliveryMode: 2, answer: 'basic.ack' },
      { routingKey: durable, deliveryMode: 1, answer: 'basic.ack' },
      { routingKey: full, deliveryMode: 1, answer: 'basic.nack' },
      { routingKey: durable, deliveryMode: 2, answer: 'basic.ack' },
      { routingKey: unique('nowhere'), deliveryMode: 2, answer: 'basic.ack' },
    ];
    const publishes = Array.from({ length: 200 }, (_, index) => kinds[index % kinds.length]);
    await raw.call('confirm.select');
    for (const { routingKey, deliveryMode } of publishes)
      raw.publish({ routingKey }, 'body', { deliveryMode });
    const tags = publishes.map((_, index) => index + 1);
    expect(await outcomes(raw, tags)).toEqual(publishes.map(({ answer }) => answer));
    expect(await raw.roundTrip()).toMatchObject(QUIET);
  });

  test.for([false, true])(
    'come once every queue has the message, persistent %s',
    async (persistent, { client, connect }) => {
      const exchange = await client.exchange('fanout');
      const queues = [
        await client.queue(),
        await client.queue({}, { durable: true }),
        await client.queue({}, { durable: true }),
      ];
      for (const queue of queues) await client.channel.bindQueue(queue, exchange, '');
      await (await connect()).publish(exchange, '', 'body', { persistent });
      for (const queue of queues) expect(await client.count(queue)).toBe(1);
    },
  );

  test("do not wait for the consumer's ack", async ({ client }) => {
    const queue = await client.queue({}, { durable: true });
    const consumer = await client.consume(queue);
    await client.send(queue, 'held', { persistent: true });
    expect(await consumer.bodies(1)).toEqual(['held']);
  });
});

describe('an unroutable message', () => {
  test('is acked and not returned', async ({ raw }) => {
    await raw.call('confirm.select');
    raw.publish({ routingKey: unique('nowhere') });
    expect(await raw.next()).toMatchObject({ method: 'basic.ack', deliveryTag: 1 });
    expect(await raw.roundTrip()).toMatchObject(QUIET);
  });

  test('if mandatory, is returned whole before its ack', async ({ client, raw }) => {
    const exchange = await client.exchange('direct');
    const rawProperties = encodeProperties({ messageId: 'id', headers: { key: 'value' }, deliveryMode: 2 });
    await raw.call('confirm.select');
    raw.publish({ exchange, routingKey: 'key', mandatory: true }, 'lost', rawProperties);
    expect([await raw.next(), await raw.next()]).toMatchObject([
      {
        method: 'basic.return',
        code: 312,
        text: 'NO_ROUTE',
        exchange,
        routingKey: 'key',
        body: 'lost',
        rawProperties,
      },
      { method: 'basic.ack', deliveryTag: 1 },
    ]);
  });

  test('if mandatory, is returned without confirms too', async ({ raw }) => {
    raw.publish({ routingKey: unique('nowhere'), mandatory: true });
    expect(await raw.next()).toMatchObject({ method: 'basic.return', code: 312 });
    expect(await raw.roundTrip()).toMatchObject(QUIET);
  });
});

test('a routed mandatory message is not returned', async ({ client }) => {
  await client.send(await client.queue(), 'body', { mandatory: true });
  expect(client.returned).toEqual([]);
});

test('a missing exchange closes the channel and gives no confirm', async ({ raw }) => {
  await raw.call('confirm.select');
  raw.publish({ exchange: unique('missing') });
  expect(await raw.error()).toEqual(channelError(404, undefined, 'basic.publish'));
});
