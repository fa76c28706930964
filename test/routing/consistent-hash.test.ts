import { describe, expect, test } from 'vitest';
import { FieldTable } from '../../src/message/field-table.js';
import { ExchangeTypes } from '../../src/routing/exchange-types.js';
import { openChannel, temporaryFolder, testBroker } from '../support/broker.js';
import { apiAs } from '../support/http.js';

const TYPE = 'x-consistent-hash';
const keysUpTo = (count) => Array.from({ length: count }, (_, number) => `key-${number}`);

describe('the choice', () => {
  function owners(weights, keys) {
    const router = new ExchangeTypes().createRouter(TYPE, { name: 'x', arguments: FieldTable.EMPTY });
    for (const [name, weight] of weights)
      router.add({ destination: { name }, destinationKind: 'queue', routingKey: String(weight) });
    return keys.map((key) => {
      const matches = [];
      router.match({ keys: [key] }, matches);
      return matches.map(({ name }) => name).join();
    });
  }
  const WEIGHTS = Object.entries({ a: 1, b: 2, c: 3, d: 4 });
  const KEYS = keysUpTo(20_000);

  test('follows the weights', () => {
    const found = owners(WEIGHTS, KEYS);
    for (const [name, weight] of WEIGHTS)
      expect(found.filter((owner) => owner === name).length / KEYS.length).toBeCloseTo(weight / 10, 1.7);
  });

  test('is the same in every version', () => {
    expect(owners(WEIGHTS, keysUpTo(40)).join('')).toMatchInlineSnapshot(
      `"acdbbabdddddddbbcbcccdbdddddcdddcccdcbbc"`,
    );
  });

  test('does not depend on the order of binding', () => {
    expect(owners(WEIGHTS.toReversed(), KEYS)).toEqual(owners(WEIGHTS, KEYS));
  });

  test('gives a new queue its share, and moves no other key', () => {
    const before = owners(WEIGHTS, KEYS);
    const moved = owners([...WEIGHTS, ['e', 10]], KEYS).filter((owner, index) => owner !== before[index]);
    expect(new Set(moved)).toEqual(new Set('e'));
    expect(moved.length / KEYS.length).toBeCloseTo(0.5, 1.5);
  });

  test('is even among 1,000 queues', () => {
    const counts = new Map(keysUpTo(1000).map((name) => [name, 0]));
    const weights = Array.from(counts.keys(), (name) => [name, 1]);
    for (const owner of owners(weights, keysUpTo(100_000))) counts.set(owner, counts.get(owner) + 1);
    const chiSquared = [...counts.values()].reduce((sum, count) => sum + (count - 100) ** 2 / 100, 0);
    expect(chiSquared).toBeLessThan(1200);
  });

  test('takes the largest weight that a key can hold', () => {
    expect(new Set(owners([...WEIGHTS, ['huge', '9'.repeat(255)]], KEYS))).toEqual(new Set(['huge']));
  });
});

async function hashExchange(args = {}, options = {}) {
  const broker = await testBroker(options);
  const { channel } = await openChannel(broker);
  await channel.assertExchange('hash', TYPE, { arguments: args });
  for (const queue of ['a', 'b']) {
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, 'hash', '5');
  }
  return { broker, channel };
}

/** Publishes each `[key, options]`, and gives the queues that each reached. */
async function destinations(channel, messages, queues = ['a', 'b']) {
  for (const [index, [key, options]] of messages.entries())
    channel.publish('hash', key, Buffer.from(String(index)), options);
  await channel.waitForConfirms();
  const reached = messages.map(() => '');
  for (const queue of queues) {
    const get = () => channel.get(queue, { noAck: true });
    for (let message = await get(); message; message = await get()) reached[message.content] += queue;
  }
  return reached;
}

const BY_KEY = keysUpTo(60).map((key) => [key]);

test.each([
  [{}, (number) => [`key-${number}`, { CC: ['other'], messageId: String(Math.random()) }]],
  [{ 'hash-header': 'account' }, (number) => ['same', { headers: { account: number } }]],
  [{ 'hash-property': 'message_id' }, (number) => ['same', { messageId: `id-${number}` }]],
  [{ 'hash-property': 'correlation_id' }, (number) => ['same', { correlationId: `id-${number}` }]],
  [{ 'hash-property': 'timestamp' }, (number) => ['same', { timestamp: number }]],
])('with %j each value has one queue', async (args, messageOf) => {
  const { channel } = await hashExchange(args);
  const messages = () => Array.from({ length: 40 }, (_, number) => messageOf(number));
  const first = await destinations(channel, messages());
  expect(new Set(first)).toEqual(new Set('ab'));
  expect(await destinations(channel, messages())).toEqual(first);
});

test.each([{ 'hash-header': 'account' }, { 'hash-property': 'message_id' }])(
  'with %j all messages that lack it go to one queue',
  async (args) => {
    const { channel } = await hashExchange(args);
    expect([...new Set(await destinations(channel, BY_KEY))].join()).toMatch(/^[ab]$/);
  },
);

test.each([
  ['', /406.*must be an integer/],
  ['ten', /406.*must be an integer: 'ten'/],
  ['1.5', /406.*must be an integer/],
  [' 1', /406.*must be an integer/],
  ['0', /406.*must be greater than 0/],
  ['-3', /406.*must be greater than 0/],
])('the binding key %j is refused', async (key, message) => {
  const { channel } = await hashExchange();
  await expect(channel.bindQueue('a', 'hash', key)).rejects.toThrow(message);
});

test.each([
  [{ 'hash-header': 'h', 'hash-property': 'message_id' }, /406.*mutually exclusive/],
  [{ 'hash-property': 'app_id' }, /406.*'hash-property'.*'app_id' is not one of/],
  [{ 'hash-header': 7 }, /406.*'hash-header'.*unacceptable_type/],
])('the arguments %j are refused', async (args, message) => {
  await expect(hashExchange(args)).rejects.toThrow(message);
});

test('the first binding of a queue counts, also after a restart, until it is unbound', async () => {
  const dataDir = await temporaryFolder();
  const { broker, channel } = await hashExchange({}, { dataDir });
  const before = await destinations(channel, BY_KEY);
  await channel.bindQueue('a', 'hash', '1000000000');
  expect(await destinations(channel, BY_KEY)).toEqual(before);
  await broker.close();

  const restarted = await testBroker({ dataDir });
  const { channel: again } = await openChannel(restarted);
  expect(await destinations(again, BY_KEY)).toEqual(before);

  const copy = await testBroker();
  await apiAs(copy).post('definitions', await apiAs(restarted).get('definitions'));
  expect(await destinations((await openChannel(copy)).channel, BY_KEY)).toEqual(before);

  await again.unbindQueue('a', 'hash', '5');
  expect(new Set(await destinations(again, BY_KEY))).toEqual(new Set('a'));
});

test('an exchange takes a share, even with the name of a bound queue', async () => {
  const { channel } = await hashExchange();
  await channel.assertExchange('a', 'fanout');
  await channel.assertQueue('c');
  await channel.bindQueue('c', 'a', '');
  await channel.bindExchange('a', 'hash', '5');
  expect(new Set(await destinations(channel, BY_KEY, ['a', 'b', 'c']))).toEqual(new Set('abc'));
});

test('an import lists a binding with a bad weight', async () => {
  const admin = apiAs(await testBroker());
  const answer = await admin.call('POST', 'definitions/%2F', {
    exchanges: [{ name: 'hash', type: TYPE }],
    queues: [{ name: 'a' }],
    bindings: [{ source: 'hash', destination: 'a', destination_type: 'queue', routing_key: 'many' }],
  });
  expect(answer).toMatchObject({ status: 200, text: expect.stringContaining('must be an integer') });
  expect(await admin.get('exchanges/%2F/hash/bindings/source')).toEqual([]);
});
