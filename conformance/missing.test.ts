import { describe, expect } from 'vitest';
import { channelError, theExchange, theQueue } from './support/errors.ts';
import { unique } from './support/names.ts';
import { test } from './support/test.ts';

const missing = unique('missing');
const noQueue = (method) => channelError(404, `no ${theQueue(missing)}`, method);
const noExchange = (method) => channelError(404, `no ${theExchange(missing)}`, method);

describe('a missing queue closes the channel', () => {
  test.for([
    ['queue.declare', { passive: true }],
    ['queue.declare', { passive: true, noWait: true }],
    ['queue.bind', { exchange: 'amq.direct' }],
    ['queue.purge', {}],
    ['basic.get', {}],
    ['basic.consume', {}],
  ])('%s %j', async ([method, fields], { raw }) => {
    expect(await raw.refusal(method, { queue: missing, ...fields })).toEqual(noQueue(method));
  });
});

describe('a missing exchange closes the channel', () => {
  test.for([false, true])('passive declare, no-wait %s', async (noWait, { raw }) => {
    expect(await raw.refusal('exchange.declare', { exchange: missing, passive: true, noWait })).toEqual(
      noExchange('exchange.declare'),
    );
  });

  test('queue.bind', async ({ client, raw }) => {
    const queue = await client.queue();
    expect(await raw.refusal('queue.bind', { queue, exchange: missing })).toEqual(noExchange('queue.bind'));
  });

  test.for(['source', 'destination'])('exchange.bind, as the %s', async (end, { client, raw }) => {
    const exchange = await client.exchange('direct');
    expect(
      await raw.refusal('exchange.bind', { source: exchange, destination: exchange, [end]: missing }),
    ).toEqual(noExchange('exchange.bind'));
  });

  test('basic.publish', async ({ raw }) => {
    raw.publish({ exchange: missing });
    expect(await raw.error()).toEqual(noExchange('basic.publish'));
  });
});

describe('removing what is not there succeeds', () => {
  test.for([
    ['queue.delete', { queue: missing }, { messageCount: 0 }],
    ['exchange.delete', { exchange: missing }, {}],
    ['queue.unbind', { queue: missing, exchange: missing }, {}],
    ['basic.cancel', { consumerTag: missing }, { consumerTag: missing }],
  ])('%s', async ([method, fields, expected], { raw }) => {
    expect(await raw.reply(method, fields)).toMatchObject({ method: `${method}-ok`, ...expected });
  });

  test('a binding that was never made', async ({ client, raw }) => {
    const [queue, exchange] = [await client.queue(), await client.exchange('direct')];
    expect(await raw.reply('queue.unbind', { queue, exchange })).toMatchObject({ method: 'queue.unbind-ok' });
    expect(await raw.reply('exchange.unbind', { source: exchange, destination: exchange })).toMatchObject({
      method: 'exchange.unbind-ok',
    });
  });
});
