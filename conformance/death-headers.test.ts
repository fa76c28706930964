import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { differs } from './support/broker.ts';
import { decodeProperties } from './support/properties.ts';
import { field } from './support/tables.ts';
import { test } from './support/test.ts';

const into = (queue) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': queue });
const text = (value) => field('S', value);

/** The headers of the next message, with their order and type tags. */
async function typedHeaders(raw, queue) {
  await raw.call('basic.consume', { queue, noAck: true });
  return Object.fromEntries(decodeProperties((await raw.expect('basic.deliver')).rawProperties).headers);
}

/** Queues that each dead-letter into the next, and the last into the first. */
async function ring(client, size) {
  const queues = Array.from({ length: size }, () => client.names.queue());
  for (const [index, queue] of queues.entries()) {
    await client.channel.assertQueue(queue, { durable: false, arguments: into(queues[(index + 1) % size]) });
  }
  return queues;
}

describe('a first death', () => {
  test.for([
    ['without an expiration', undefined, []],
    ['with an expiration', '600000', [['original-expiration', text('600000')]]],
  ])('%s has these fields, types and order', async ([, expiration, extra], { client, raw }) => {
    const { queue, dead } = await client.deadLettering();
    const exchange = await client.exchange('fanout');
    await client.channel.bindQueue(queue, exchange, '');
    await client.publish(exchange, 'key', 'body', { CC: ['cc'], BCC: ['bcc'], expiration });
    await client.rejectNext(queue);

    const headers = await typedHeaders(raw, dead);
    const aboutNow = expect.toSatisfy((seconds) => Math.abs(seconds - Date.now() / 1000) < 60);
    const entry = [
      ['count', field('l', 1)],
      ['reason', text('rejected')],
      ['queue', text(queue)],
      ['time', field('T', aboutNow)],
      ['exchange', text(exchange)],
      ['routing-keys', field('A', [text('key'), text('cc')])],
    ];
    const last = [...entry, ...extra];
    const fields = differs({ leveret: last, rabbitmq3: last, rabbitmq4: [...extra, ...entry] });
    expect(headers['x-death']).toEqual(field('A', [field('F', fields)]));
    expect(headers).toMatchObject({
      'x-first-death-exchange': text(exchange),
      'x-first-death-queue': text(queue),
      'x-first-death-reason': text('rejected'),
    });
    expect(headers).not.toHaveProperty('BCC');
  });

  test('is recorded on a message that had no properties', async ({ client, raw }) => {
    const { queue, dead } = await client.deadLettering({ 'x-max-length': 0 });
    raw.publish({ routingKey: queue });
    expect((await client.take(dead)).properties.headers['x-death']).toMatchObject([
      { queue, reason: 'maxlen' },
    ]);
  });

  test("leaves the types of the message's own headers alone", async ({ client, raw }) => {
    const { queue, dead } = await client.deadLettering({ 'x-max-length': 0 });
    const headers = {
      narrow: field('b', 1),
      wide: field('l', 1),
      float: field('f', 1),
      bytes: field('x', Buffer.of(255)),
    };
    raw.publish({ routingKey: queue }, 'body', { headers });
    expect(await typedHeaders(raw, dead)).toMatchObject(headers);
  });
});

describe('repeated deaths', () => {
  test('raise the count of their entry and move it to the front', async ({ client }) => {
    const [a, b] = await ring(client, 2);
    await client.send(a, 'body');
    await client.rejectNext(a);
    await client.rejectNext(b);
    expect((await client.rejectNext(a)).properties.headers['x-death']).toMatchObject([
      { queue: b, count: 1 },
      { queue: a, count: 1 },
    ]);
    expect((await client.take(b)).properties.headers['x-death']).toMatchObject([
      { queue: a, count: 2 },
      { queue: b, count: 1 },
    ]);
  });

  test('have one entry for each reason in the same queue', async ({ client }) => {
    const { queue, dead } = await client.deadLettering();
    await client.send(queue, 'body');
    await client.rejectNext(queue);
    const { headers } = (await client.take(dead)).properties;
    await client.send(queue, 'body', { headers, expiration: 1 });
    const both = [
      { queue, reason: 'expired', count: 1 },
      { queue, reason: 'rejected', count: 1 },
    ];
    // RabbitMQ 4 takes no history from a client.
    expect((await client.take(dead)).properties.headers['x-death']).toMatchObject(
      differs({ leveret: both, rabbitmq3: both, rabbitmq4: both.slice(0, 1) }),
    );
  });

  test('keep the time, exchange and keys of its first death', async ({ client, raw }) => {
    const [queue] = await ring(client, 1);
    const exchange = await client.exchange('fanout');
    await client.channel.bindQueue(queue, exchange, '');
    await client.publish(exchange, 'key', 'body');
    await client.rejectNext(queue);
    const once = await client.take(queue);
    // The time is in whole seconds.
    await sleep(1100);
    client.channel.reject(once, false);

    const entry = [
      ['count', field('l', 2)],
      ['exchange', text(exchange)],
      ['queue', text(queue)],
      ['reason', text('rejected')],
      ['routing-keys', field('A', [text('key')])],
      ['time', field('T', once.properties.headers['x-death'][0].time.value)],
    ];
    const asAtFirst = ['count', 'reason', 'queue', 'time', 'exchange', 'routing-keys'].map((name) =>
      entry.find(([key]) => key === name),
    );
    const fields = differs({ leveret: entry, rabbitmq3: entry, rabbitmq4: asAtFirst });
    expect((await typedHeaders(raw, queue))['x-death']).toEqual(field('A', [field('F', fields)]));
  });

  test('leave x-first-death-* alone, and except in RabbitMQ 3 update x-last-death-*', async ({ client }) => {
    const { queue: second, dead } = await client.deadLettering({ 'x-message-ttl': 0 });
    const exchange = await client.exchange('fanout');
    await client.channel.bindQueue(second, exchange, '');
    const first = await client.queueWith(['body'], { 'x-dead-letter-exchange': exchange });
    await client.rejectNext(first);

    const { 'x-death': _, ...summary } = (await client.take(dead)).properties.headers;
    const last = {
      'x-last-death-exchange': exchange,
      'x-last-death-queue': second,
      'x-last-death-reason': 'expired',
    };
    expect(summary).toEqual({
      'x-first-death-exchange': '',
      'x-first-death-queue': first,
      'x-first-death-reason': 'rejected',
      ...differs({ leveret: last, rabbitmq3: {}, rabbitmq4: last }),
    });
  });

  test('carry on from the x-death that a client republishes, except in RabbitMQ 4', async ({ client }) => {
    const { queue, dead } = await client.deadLettering();
    let headers = {};
    for (const count of differs({ leveret: [1, 2, 3], rabbitmq3: [1, 2, 3], rabbitmq4: [1, 1, 1] })) {
      await client.send(queue, 'body', { headers });
      await client.rejectNext(queue);
      headers = (await client.take(dead)).properties.headers;
      expect(headers['x-death']).toMatchObject([{ queue, reason: 'rejected', count }]);
    }
  });
});
