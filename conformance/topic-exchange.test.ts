import { expect } from 'vitest';
import { differs } from './support/broker.ts';
import { test } from './support/test.ts';

const KEYS = ['', '.', 'a', 'b', 'a.', '.a', 'a.b', 'a..b', 'a.x.b', 'a.x.y.b', 'ab', '*', '#', 'a.*', 'a.#'];
const except = (...keys) => KEYS.filter((key) => !keys.includes(key));

const THREE_HASHES = { '#.x.#.#': ['a.x.b', 'a.x.y.b'] };
const MATCHES = Object.entries({
  '': [''],
  a: ['a'],
  'a.b': ['a.b'],
  '.': ['.'],
  '*': ['a', 'b', 'ab', '*', '#'],
  '*.*': ['.', 'a.', '.a', 'a.b', 'a.*', 'a.#'],
  'a.*': ['a.', 'a.b', 'a.*', 'a.#'],
  'a.*.b': ['a..b', 'a.x.b'],
  '#': KEYS,
  '#.#': KEYS,
  '*.#': except(''),
  '#.*.*': except('', 'a', 'b', 'ab', '*', '#'),
  'a.#': ['a', 'a.', 'a.b', 'a..b', 'a.x.b', 'a.x.y.b', 'a.*', 'a.#'],
  '#.b': ['b', 'a.b', 'a..b', 'a.x.b', 'a.x.y.b'],
  'a.#.b': ['a.b', 'a..b', 'a.x.b', 'a.x.y.b'],
  '#.x.#': ['a.x.b', 'a.x.y.b'],
  // RabbitMQ 4.3 refuses a third `#`.
  ...differs({ leveret: THREE_HASHES, rabbitmq3: THREE_HASHES, rabbitmq4: {} }),
  'a*': [],
  'a#': [],
});

async function publishEveryKey(client, exchange) {
  await Promise.all(KEYS.map((key) => client.publish(exchange, key, key)));
}

test.for(MATCHES)('the pattern %j matches its keys and no others', async ([pattern, keys], { client }) => {
  const exchange = await client.exchange('topic');
  const queue = await client.boundQueue(exchange, pattern);
  await publishEveryKey(client, exchange);
  expect(await client.drain(queue)).toEqual(keys);
});

test('patterns on one exchange do not disturb each other, nor does removing some', async ({ client }) => {
  const exchange = await client.exchange('topic');
  const bindings = [];
  for (const [pattern, keys] of MATCHES)
    bindings.push({ pattern, keys, queue: await client.boundQueue(exchange, pattern) });
  for (const binding of bindings.filter((_, index) => index % 2 === 1)) {
    await client.channel.unbindQueue(binding.queue, exchange, binding.pattern);
    binding.keys = [];
  }
  await publishEveryKey(client, exchange);
  for (const { pattern, keys, queue } of bindings) expect(await client.drain(queue), pattern).toEqual(keys);
});
