import { describe, expect } from 'vitest';
import { differs } from './support/broker.ts';
import { test } from './support/test.ts';

const FIVE = ['1', '2', '3', '4', '5'];
const first = (count) => FIVE.slice(0, count);

/** A consumer on a queue of its own that holds five messages. */
const consumeFive = async (client, options?, channel?) =>
  client.consume(await client.queueWith(FIVE), options, channel);

describe('global=false', () => {
  test('limits each consumer separately', async ({ client }) => {
    await client.channel.prefetch(2);
    for (const consumer of [await consumeFive(client), await consumeFive(client)]) {
      expect(await consumer.bodies(2)).toEqual(first(2));
    }
  });

  test('lets one more through for each message that is settled', async ({ client }) => {
    await client.channel.prefetch(2);
    const consumer = await consumeFive(client);
    client.channel.reject((await consumer.waitFor(2))[0], false);
    expect(await consumer.bodies(3)).toEqual(first(3));
    client.channel.ack(consumer.messages[2], true);
    expect(await consumer.bodies(5)).toEqual(FIVE);
  });

  test('is fixed when a consumer starts', async ({ client }) => {
    await client.channel.prefetch(1);
    const running = await consumeFive(client);
    await client.channel.prefetch(3);
    const later = await consumeFive(client);
    expect(await later.bodies(3)).toEqual(first(3));
    expect(await running.bodies(1)).toEqual(first(1));
    client.channel.ack(running.messages[0]);
    expect(await running.bodies(2)).toEqual(first(2));
  });

  test('reaches the running consumers of py-amqp on Leveret, as Celery expects', async ({ connect }) => {
    const client = await connect({ product: 'py-amqp' });
    await client.channel.prefetch(1);
    const consumer = await consumeFive(client);
    await client.channel.prefetch(3);
    const count = differs({ leveret: 3, rabbitmq: 1 });
    expect(await consumer.bodies(count)).toEqual(first(count));
  });

  test('of 0 means no limit', async ({ client }) => {
    await client.channel.prefetch(1);
    await client.channel.prefetch(0);
    expect(await (await consumeFive(client)).bodies(5)).toEqual(FIVE);
  });

  test('holds back neither no-ack consumers nor basic.get', async ({ client }) => {
    await client.channel.prefetch(1);
    await (await consumeFive(client)).waitFor(1);
    expect(await (await consumeFive(client, { noAck: true })).bodies(5)).toEqual(FIVE);

    const queue = await client.queueWith(FIVE);
    for (const body of FIVE)
      expect(await client.channel.get(queue)).toMatchObject({ content: Buffer.from(body) });
  });
});

describe('global=true', () => {
  test("is one limit for all of a channel's consumers", async ({ client }) => {
    await client.channel.prefetch(3, true);
    const early = await client.consume(await client.queueWith(['a', 'b']));
    await early.waitFor(2);
    const late = await consumeFive(client);
    expect(await late.bodies(1)).toEqual(first(1));

    client.channel.ack(early.messages[1], true);
    expect(await late.bodies(3)).toEqual(first(3));
  });

  test('does not reach other channels of the connection', async ({ client }) => {
    await client.channel.prefetch(1, true);
    const consumer = await consumeFive(client, {}, await client.openChannel());
    expect(await consumer.bodies(5)).toEqual(FIVE);
  });

  test('applies at once to a running consumer', async ({ client }) => {
    const queue = await client.queue();
    const consumer = await client.consume(queue);
    await client.channel.prefetch(2, true);
    await client.send(queue, FIVE);
    expect(await consumer.bodies(2)).toEqual(first(2));
  });

  test('releases deliveries when it is raised or lifted', async ({ client }) => {
    await client.channel.prefetch(1, true);
    const consumer = await consumeFive(client);
    expect(await consumer.bodies(1)).toEqual(first(1));
    await client.channel.prefetch(3, true);
    expect(await consumer.bodies(3)).toEqual(first(3));
    await client.channel.prefetch(0, true);
    expect(await consumer.bodies(5)).toEqual(FIVE);
  });

  test('holds together with a per-consumer limit', async ({ client }) => {
    await client.channel.prefetch(2);
    await client.channel.prefetch(3, true);
    expect(await (await consumeFive(client)).bodies(2)).toEqual(first(2));
    expect(await (await consumeFive(client)).bodies(1)).toEqual(first(1));
  });

  test('is cleared by a later global=false', async ({ client }) => {
    await client.channel.prefetch(1, true);
    await client.channel.prefetch(3);
    expect(await (await consumeFive(client)).bodies(3)).toEqual(first(3));
  });
});
