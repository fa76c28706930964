import { expect } from 'vitest';
import { channelError, theExchange } from './support/errors.ts';
import { test } from './support/test.ts';

test('each hop applies its own matching, and the delivery shows the first exchange', async ({ client }) => {
  const [source, destination] = [await client.exchange('topic'), await client.exchange('direct')];
  await client.channel.bindExchange(destination, source, 'a.*');
  const queue = await client.boundQueue(destination, 'a.b');
  await client.channel.bindQueue(queue, destination, 'b.b');
  for (const key of ['a.a', 'b.b', 'a.b']) await client.publish(source, key, key);
  expect((await client.take(queue)).fields).toMatchObject({
    exchange: source,
    routingKey: 'a.b',
    messageCount: 0,
  });
});

test('binding and unbinding downstream apply to the next publish', async ({ client }) => {
  const [source, destination] = [await client.exchange('fanout'), await client.exchange('fanout')];
  await client.channel.bindExchange(destination, source, '');
  await client.publish(source, '', 'before');
  const queue = await client.boundQueue(destination);
  await client.publish(source, '', 'bound');
  await client.channel.unbindExchange(destination, source, '');
  await client.publish(source, '', 'after');
  expect(await client.drain(queue)).toEqual(['bound']);
});

test('a queue gets one copy, however many bindings, hops and CC keys lead to it', async ({ client }) => {
  const [source, detour] = [await client.exchange('topic'), await client.exchange('fanout')];
  await client.channel.bindExchange(detour, source, '#');
  const queue = await client.boundQueue(detour);
  for (const pattern of ['a.*', '*.b', 'cc']) await client.channel.bindQueue(queue, source, pattern);
  await client.publish(source, 'a.b', 'once', { CC: ['cc', 'a.b'] });
  expect(await client.drain(queue)).toEqual(['once']);
});

test('exchanges may form a cycle', async ({ client }) => {
  const [first, second] = [await client.exchange('fanout'), await client.exchange('fanout')];
  await client.channel.bindExchange(second, first, '');
  await client.channel.bindExchange(first, second, '');
  await client.channel.bindExchange(first, first, '');
  const queues = [await client.boundQueue(first), await client.boundQueue(second)];
  await client.publish(first, '', 'once');
  for (const queue of queues) expect(await client.drain(queue)).toEqual(['once']);
});

test('a message that reaches an exchange but no queue is unroutable', async ({ client }) => {
  const [source, destination] = [await client.exchange('fanout'), await client.exchange('fanout')];
  await client.channel.bindExchange(destination, source, '');
  await client.publish(source, '', 'body', { mandatory: true });
  expect(client.returned).toMatchObject([{ fields: { exchange: source, replyCode: 312 } }]);
});

test('an internal exchange takes messages from other exchanges only', async ({ client, raw }) => {
  const [source, internal] = [
    await client.exchange('fanout'),
    await client.exchange('fanout', { internal: true }),
  ];
  await client.channel.bindExchange(internal, source, '');
  const queue = await client.boundQueue(internal);
  raw.publish({ exchange: internal }, 'from a client');
  expect(await raw.error()).toEqual(
    channelError(403, `cannot publish to internal ${theExchange(internal)}`, 'basic.publish'),
  );
  await client.publish(source, '', 'from an exchange');
  expect(await client.drain(queue)).toEqual(['from an exchange']);
});
