import { describe, expect } from 'vitest';
import { differs } from './support/broker.ts';
import { bodyOf } from './support/client.ts';
import { test } from './support/test.ts';

const reasonOf = (message) => message.properties.headers['x-death'][0].reason;
const into = (queue) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': queue });

describe('what is dead-lettered', () => {
  test('a reject or nack without requeue, in order, but not an ack or a requeue', async ({ client }) => {
    const { queue, dead } = await client.deadLettering();
    await client.send(queue, ['acked', 'requeued', 'rejected', 'nacked 1', 'nacked 2']);
    const consumer = await client.consume(queue);
    const [acked, requeued, rejected, , last] = await consumer.waitFor(5);
    await client.channel.cancel(consumer.tag);
    client.channel.ack(acked);
    client.channel.nack(requeued);
    client.channel.reject(rejected, false);
    client.channel.nack(last, true, false);

    const letters = await client.consume(dead);
    expect(await letters.bodies(3)).toEqual(['rejected', 'nacked 1', 'nacked 2']);
    expect(letters.messages.map(reasonOf)).toEqual(['rejected', 'rejected', 'rejected']);
  });

  test.for([
    ['expired', { 'x-message-ttl': 1 }],
    ['maxlen', { 'x-max-length': 1 }],
    ['maxlen', { 'x-max-length-bytes': 6 }],
  ])('%s, by %j', async ([reason, args], { client }) => {
    const { queue, dead } = await client.deadLettering(args);
    await client.send(queue, ['first', 'second']);
    const letter = await client.take(dead);
    expect([bodyOf(letter), reasonOf(letter)]).toEqual(['first', reason]);
  });

  test.for(['deleteQueue', 'purgeQueue'])(
    'not the messages that %s removes',
    async (operation, { client }) => {
      const { queue, exchange, dead } = await client.deadLettering();
      await client.send(queue, 'removed');
      await client.channel[operation](queue);
      await client.publish(exchange, '', 'marker');
      expect(await client.drain(dead)).toEqual(['marker']);
    },
  );
});

describe('the dead-letter exchange', () => {
  test('may be the default exchange', async ({ client }) => {
    const dead = await client.queue();
    await client.rejectNext(await client.queueWith(['body'], into(dead)));
    expect((await client.take(dead)).fields).toMatchObject({ exchange: '', routingKey: dead });
  });

  test('may be missing, and messages are dropped until it is there', async ({ client, names }) => {
    const exchange = names.exchange();
    const queue = await client.queueWith(['dropped', 'kept'], { 'x-dead-letter-exchange': exchange });
    await client.rejectNext(queue);
    // The queue has dealt with the reject by the time it answers this.
    const kept = await client.take(queue);

    await client.channel.assertExchange(exchange, 'fanout', { durable: false });
    const dead = await client.boundQueue(exchange);
    client.channel.reject(kept, false);
    expect(bodyOf(await client.take(dead))).toBe('kept');
    expect(await client.count(queue)).toBe(0);
  });
});

describe('the dead letter', () => {
  test('has the new exchange and no expiration, and keeps the rest', async ({ client }) => {
    const { queue, exchange, dead } = await client.deadLettering({}, { durable: true });
    const kept = {
      messageId: 'id',
      correlationId: '7',
      priority: 3,
      deliveryMode: 2,
      timestamp: 12345,
      type: 'job',
    };
    await client.send(queue, 'body', { ...kept, expiration: 600_000, headers: { mine: [1, 'two'] } });
    client.channel.nack(await client.take(queue));
    await client.rejectNext(queue);

    const letter = await client.take(dead);
    const redelivered = differs({ leveret: false, rabbitmq3: false, rabbitmq4: true });
    expect(bodyOf(letter)).toBe('body');
    expect(letter.fields).toMatchObject({ exchange, routingKey: queue, redelivered });
    expect(letter.properties).toMatchObject({
      ...kept,
      expiration: undefined,
      headers: { mine: [1, 'two'] },
    });
  });

  async function rejectWithCc(client, args) {
    const [source, exchange] = [await client.exchange('fanout'), await client.exchange('direct')];
    const queue = await client.queue({ 'x-dead-letter-exchange': exchange, ...args });
    await client.channel.bindQueue(queue, source, '');
    const targets = {};
    for (const key of ['original', 'cc', 'replaced']) targets[key] = await client.boundQueue(exchange, key);
    await client.publish(source, 'original', 'body', { CC: ['cc'] });
    await client.rejectNext(queue);
    return targets;
  }

  test('is routed by its own key and CC keys', async ({ client }) => {
    const { original, cc, replaced } = await rejectWithCc(client, {});
    for (const queue of [original, cc]) {
      expect(await client.take(queue)).toMatchObject({
        fields: { routingKey: 'original' },
        properties: { headers: { CC: ['cc'] } },
      });
    }
    expect(await client.drain(replaced)).toEqual([]);
  });

  test('with x-dead-letter-routing-key is routed by that alone', async ({ client }) => {
    const { original, cc, replaced } = await rejectWithCc(client, {
      'x-dead-letter-routing-key': 'replaced',
    });
    const letter = await client.take(replaced);
    expect(letter.fields.routingKey).toBe('replaced');
    expect(letter.properties.headers.CC).toEqual(
      differs({ leveret: undefined, rabbitmq3: undefined, rabbitmq4: ['cc'] }),
    );
    expect([await client.drain(original), await client.drain(cc)]).toEqual([[], []]);
  });

  test('leaves the copies in other queues as they were', async ({ client }) => {
    const [{ queue, dead }, other] = [await client.deadLettering(), await client.queue()];
    await client.send(queue, 'shared', { CC: [other], expiration: 600_000 });
    await client.rejectNext(queue);
    await client.take(dead);
    const { properties } = await client.take(other);
    expect([properties.headers, properties.expiration]).toEqual([{ CC: [other] }, '600000']);
  });
});

describe('cycles', () => {
  test('a message is dropped on its way back to a queue where it expired', async ({ client }) => {
    const { queue, exchange, dead } = await client.deadLettering({ 'x-message-ttl': 10 });
    await client.channel.bindQueue(queue, exchange, '');
    const witness = await client.consume(dead);
    await client.send(queue, 'once');
    await witness.waitFor(1);
    // Had it gone back, it would expire again ahead of this one.
    await client.send(queue, 'marker');
    expect(await witness.bodies(2)).toEqual(['once', 'marker']);
  });

  test('so is one that comes back through a second queue, after an overflow', async ({ client }) => {
    const { queue: second, exchange, dead } = await client.deadLettering({ 'x-message-ttl': 10 });
    const first = await client.queue({ 'x-max-length': 1, ...into(second) });
    await client.channel.bindQueue(first, exchange, '');
    await client.send(first, ['pushed out', 'stays']);
    expect(bodyOf(await client.take(dead))).toBe('pushed out');
    expect(await client.drain(first)).toEqual(['stays']);
  });

  test('a message may be rejected straight back into its queue', async ({ client, names }) => {
    const queue = names.queue();
    await client.channel.assertQueue(queue, { arguments: into(queue) });
    await client.send(queue, 'body');
    for (let round = 0; round < 3; round++) await client.rejectNext(queue);
    expect((await client.take(queue)).properties.headers['x-death']).toMatchObject([{ queue, count: 3 }]);
  });

  test('reject, wait and retry goes round without limit', async ({ client, names }) => {
    const wait = names.queue();
    const work = await client.queueWith(['body'], into(wait));
    await client.channel.assertQueue(wait, { arguments: { 'x-message-ttl': 1, ...into(work) } });
    for (let round = 0; round < 25; round++) await client.rejectNext(work);
    expect((await client.take(work)).properties.headers['x-death']).toMatchObject([
      { queue: wait, reason: 'expired', count: 25 },
      { queue: work, reason: 'rejected', count: 25 },
    ]);
  });
});
