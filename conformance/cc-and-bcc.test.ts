import { expect } from 'vitest';
import { channelError } from './support/errors.ts';
import { test } from './support/test.ts';

test.for(['direct', 'topic'])(
  'CC and BCC are extra keys on a %s exchange; BCC is removed',
  async (type, { client }) => {
    const exchange = await client.exchange(type);
    const queues = [];
    for (const key of ['to', 'cc1', 'cc2', 'bcc']) queues.push(await client.boundQueue(exchange, key));
    await client.publish(exchange, 'to', 'body', { CC: ['cc1', 'cc2'], BCC: ['bcc'], headers: { mine: 1 } });
    for (const queue of queues) {
      const { fields, properties } = await client.take(queue);
      expect(fields).toMatchObject({ exchange, routingKey: 'to' });
      expect(properties.headers).toEqual({ CC: ['cc1', 'cc2'], mine: 1 });
    }
  },
);

test('the default exchange honours them too, once per queue', async ({ client }) => {
  const [to, cc, bcc] = [await client.queue(), await client.queue(), await client.queue()];
  await client.send(to, 'body', { CC: [cc, to], BCC: [bcc, cc] });
  for (const queue of [to, cc, bcc]) expect(await client.drain(queue)).toEqual(['body']);
});

test('they apply to their own message only', async ({ client }) => {
  const [to, cc] = [await client.queue(), await client.queue()];
  await client.send(to, 'before');
  await client.send(to, 'copied', { CC: [cc] });
  await client.send(to, 'after');
  expect(await client.drain(cc)).toEqual(['copied']);
});

test('a mandatory message routed by CC alone is not returned', async ({ client, names }) => {
  const queue = await client.queue();
  await client.send(names.queue(), 'body', { CC: [queue], mandatory: true });
  expect(client.returned).toEqual([]);
  expect(await client.drain(queue)).toEqual(['body']);
});

test.for(['CC', 'BCC'])('a %s that is not an array closes the channel', async (header, { client, raw }) => {
  raw.publish({ routingKey: await client.queue() }, 'body', { headers: { [header]: 'key' } });
  expect(await raw.error()).toEqual(
    channelError(406, `invalid message: {unacceptable_type_in_header,"${header}",longstr}`, 'basic.publish'),
  );
});
