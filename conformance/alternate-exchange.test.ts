import { expect } from 'vitest';
import { test } from './support/test.ts';

const mandatory = { mandatory: true };

test('it takes what the exchange cannot route, under the original name and with no return', async ({
  client,
}) => {
  const alternateExchange = await client.exchange('fanout');
  const exchange = await client.exchange('direct', { alternateExchange });
  const [routed, rest] = [
    await client.boundQueue(exchange, 'known'),
    await client.boundQueue(alternateExchange),
  ];
  await client.publish(exchange, 'known', 'routed', mandatory);
  await client.publish(exchange, 'unknown', 'rest', mandatory);

  expect(client.returned).toEqual([]);
  expect(await client.drain(routed)).toEqual(['routed']);
  expect((await client.take(rest)).fields).toMatchObject({
    exchange,
    routingKey: 'unknown',
    messageCount: 0,
  });
});

test('it need not exist: a mandatory message is returned until it does', async ({ client, names }) => {
  const alternateExchange = names.exchange();
  const exchange = await client.exchange('direct', { alternateExchange });
  await client.publish(exchange, 'key', 'early', mandatory);

  await client.channel.assertExchange(alternateExchange, 'fanout', { durable: false });
  const queue = await client.boundQueue(alternateExchange);
  await client.publish(exchange, 'key', 'late', mandatory);
  expect(client.returned).toMatchObject([{ content: Buffer.from('early'), fields: { exchange } }]);
  expect(await client.drain(queue)).toEqual(['late']);
});

test('it may have an alternate of its own', async ({ client }) => {
  const last = await client.exchange('fanout');
  const middle = await client.exchange('direct', { alternateExchange: last });
  const first = await client.exchange('direct', { alternateExchange: middle });
  const queue = await client.boundQueue(last);
  await client.publish(first, 'key', 'body');
  expect(await client.drain(queue)).toEqual(['body']);
});

test('a cycle of alternates ends in a return', async ({ client, names }) => {
  const second = names.exchange();
  const first = await client.exchange('direct', { alternateExchange: second });
  await client.channel.assertExchange(second, 'direct', { durable: false, alternateExchange: first });
  await client.publish(first, 'key', 'body', mandatory);
  expect(client.returned).toMatchObject([{ fields: { exchange: first, replyCode: 312 } }]);
});
