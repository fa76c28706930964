import { expect } from 'vitest';
import { channelError } from './support/errors.ts';
import { field } from './support/tables.ts';
import { test } from './support/test.ts';

const MESSAGES = {
  'no table': undefined,
  empty: {},
  a: { a: 1 },
  b: { b: 'two' },
  'a b': { b: 'two', a: 1, extra: true },
  'a as byte': { a: field('b', 1) },
  'a as text': { a: '1' },
  'a is 2': { a: 2 },
  x: { 'x-c': 3 },
  'a x': { a: 1, 'x-c': 3 },
};
const ALL = Object.keys(MESSAGES);
const A_IS_ONE = ['a', 'a b', 'a as byte', 'a x'];

test.for([
  ['x-match defaults to all', { a: 1, b: 'two' }, ['a b']],
  ['all needs every criterion', { 'x-match': 'all', a: 1, b: 'two' }, ['a b']],
  ['any needs one', { 'x-match': 'any', a: 1, b: 'two' }, ['a', 'b', 'a b', 'a as byte', 'a x']],
  ['no arguments match everything', {}, ALL],
  ['all with no criteria matches everything', { 'x-match': 'all' }, ALL],
  ['any with no criteria matches nothing', { 'x-match': 'any' }, []],
  ['all skips x- keys', { 'x-match': 'all', a: 1, 'x-c': 3 }, A_IS_ONE],
  ['any skips x- keys', { 'x-match': 'any', a: 1, 'x-c': 3 }, A_IS_ONE],
  ['all-with-x compares them', { 'x-match': 'all-with-x', a: 1, 'x-c': 3 }, ['a x']],
  ['any-with-x compares them', { 'x-match': 'any-with-x', b: 'two', 'x-c': 3 }, ['b', 'a b', 'x', 'a x']],
  ['a void value tests presence', { a: null }, ['a', 'a b', 'a as byte', 'a as text', 'a is 2', 'a x']],
  ['integer width is irrelevant', { a: field('u', 1) }, A_IS_ONE],
  ['a string is not a number', { a: '1' }, ['a as text']],
])('%s', async ([, args, expected], { client, raw }) => {
  const [exchange, queue] = [await client.exchange('headers'), await client.queue()];
  await raw.call('queue.bind', { queue, exchange, routingKey: 'ignored', arguments: args });
  await raw.call('tx.select');
  for (const [body, headers] of Object.entries(MESSAGES)) raw.publish({ exchange }, body, { headers });
  await raw.call('tx.commit');
  expect(await client.drain(queue)).toEqual(expected);
});

test.for(['some', 1])('x-match = %j is refused at bind', async (mode, { client, raw }) => {
  const [exchange, queue] = [await client.exchange('headers'), await client.queue()];
  expect(await raw.refusal('queue.bind', { queue, exchange, arguments: { 'x-match': mode } })).toEqual(
    channelError(406, undefined, 'queue.bind'),
  );
});

test('unbind finds the binding whatever the order of its arguments', async ({ client }) => {
  const exchange = await client.exchange('headers');
  const queue = await client.boundQueue(exchange, '', { a: 1, b: 2 });
  await client.publish(exchange, '', 'bound', { headers: { a: 1, b: 2 } });
  await client.channel.unbindQueue(queue, exchange, '', { b: 2, a: 1 });
  await client.publish(exchange, '', 'unbound', { headers: { a: 1, b: 2 } });
  expect(await client.drain(queue)).toEqual(['bound']);
});
