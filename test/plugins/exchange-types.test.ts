import { describe, expect, test } from 'vitest';
import { api, openChannel, temporaryFolder, until } from '../support/broker.js';
import { apiAs } from '../support/http.js';
import { depthsOf, failing, pluggedBroker, publish, refusalOfPublish } from '../support/plugins.js';
import { commit, selectTransaction } from '../support/transactions.js';

const TYPE = 'x-custom';
const toAll = (rules) => rules.map((rule) => rule.destination);

/** A type whose routers send a message to what `choose(rules, message)` gives. */
function typeThat(choose = toAll, methods = {}) {
  const createRouter = () => {
    const rules = [];
    return {
      add: (rule) => rules.push(rule),
      remove: (rule) => rules.splice(rules.indexOf(rule), 1),
      match: (message, matches) => matches.push(...choose(rules, message)),
      ...methods,
    };
  };
  return { createRouter };
}

const brokerWith = (type, options?) => pluggedBroker([{ exchangeTypes: { [TYPE]: type } }], options);

/** The exchange `custom`, bound to the queues `b` and then `a`. */
async function customExchange(type, options?) {
  const { broker, log } = await brokerWith(type, options);
  const { connection, channel } = await openChannel(broker);
  await channel.assertExchange('custom', TYPE);
  for (const queue of ['b', 'a']) {
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, 'custom', `to ${queue}`, { size: 7 });
  }
  return { broker, log, connection, channel };
}

test('a router sees its rules, and the keys, headers and properties of a message', async () => {
  const seen = [];
  const { channel } = await customExchange(
    typeThat((rules, message) => {
      const [{ routingKey, destination, destinationKind, arguments: args }] = rules;
      seen.push([routingKey, destination, destinationKind, args.get('size').asInteger()]);
      seen.push([message.keys, message.headers().get('colour').asText(), message.property('priority')]);
      return [destination];
    }),
  );
  await publish(channel, 'custom', 'key', { CC: ['copy'], headers: { colour: 'red' }, priority: 3 });
  expect(seen).toEqual([
    ['to b', { name: 'b' }, 'queue', 7],
    [['key', 'copy'], 'red', 3],
  ]);
  expect(await depthsOf(channel, 'a', 'b')).toEqual([0, 1]);
});

test.each(['custom', 'amq.fanout'])('equal messages to %s are each routed, once', async (exchange) => {
  let turn = 0;
  const inTurns = typeThat((rules) => [rules[turn++ % 2].destination], { isVolatile: false });
  const { channel } = await customExchange(inTurns);
  await channel.bindExchange('custom', 'amq.fanout', '');
  await Promise.all(Array.from({ length: 10 }, () => publish(channel, exchange)));
  expect([turn, await depthsOf(channel, 'a', 'b')]).toEqual([10, [5, 5]]);
});

test('a destination that is chosen twice gets one copy, and may be an exchange', async () => {
  const { channel } = await customExchange(typeThat((rules) => [...toAll(rules), ...toAll(rules)]));
  await channel.assertQueue('c');
  await channel.bindQueue('c', 'amq.fanout', '');
  await channel.bindExchange('amq.fanout', 'custom', '');
  await publish(channel, 'custom');
  expect(await depthsOf(channel, 'a', 'b', 'c')).toEqual([1, 1, 1]);
});

test('the API lists the type, and imports and publishes to its exchanges', async () => {
  const source = await customExchange(typeThat());
  const { broker } = await brokerWith(typeThat());
  const admin = apiAs(broker);
  await admin.post('definitions', await api(source.broker, 'definitions'));
  await admin.post('exchanges/%2F/custom/publish', {
    routing_key: '',
    properties: {},
    payload: 'body',
    payload_encoding: 'string',
  });
  expect((await admin.get('overview')).exchange_types).toContainEqual({ name: TYPE, enabled: true });
  expect(await depthsOf((await openChannel(broker)).channel, 'a', 'b')).toEqual([1, 1]);
});

test('a redeclare has to repeat the fixed arguments', async () => {
  const { broker } = await brokerWith({ ...typeThat(), fixedArguments: ['mode'] });
  const { channel } = await openChannel(broker);
  const declare = (args) => channel.assertExchange('custom', TYPE, { arguments: args });
  await declare({ mode: 'a', note: 1 });
  await declare({ mode: 'a', note: 2 });
  await expect(declare({ mode: 'b' })).rejects.toThrow(/406.*'mode'/);
});

test('a type belongs to one broker', async () => {
  await customExchange(typeThat());
  const { channel, closed } = await openChannel((await pluggedBroker([])).broker);
  await expect(channel.assertExchange('custom', TYPE)).rejects.toThrow();
  expect((await closed).message).toMatch(/503.*unknown exchange type 'x-custom'/);
});

describe('a type that fails', () => {
  test.each([
    ['throws', failing('no such mode'), /406.*exchange 'custom' refused by its type: no such mode/],
    ['makes no router', () => ({ match() {} }), /406.*must have the methods add, remove and match/],
    ['is async', async () => failing('late')(), /406.*must be synchronous/],
  ])('refuses the declare if it %s', async (_how, createRouter, message) => {
    const { broker } = await brokerWith({ createRouter });
    const { channel } = await openChannel(broker);
    await expect(channel.assertExchange('custom', TYPE)).rejects.toThrow(message);
    expect((await apiAs(broker).call('GET', 'exchanges/%2F/custom')).status).toBe(404);
  });

  test('refuses the binding if add throws', async () => {
    const { broker } = await brokerWith(typeThat(toAll, { add: failing('bad key') }));
    const { channel } = await openChannel(broker);
    await channel.assertExchange('custom', TYPE);
    await expect(channel.bindExchange('amq.fanout', 'custom', '')).rejects.toThrow(/406.*bad key/);
    expect(await api(broker, 'exchanges/%2F/custom/bindings/source')).toEqual([]);
  });

  test('cannot keep a queue from being deleted, or route to it afterwards', async () => {
    const { channel, log } = await customExchange(typeThat(toAll, { remove: failing('kept') }));
    await channel.deleteQueue('a');
    expect(log).toMatchObject([{ msg: "exchange type 'x-custom' failed", err: { message: 'kept' } }]);
    expect(await refusalOfPublish(channel, 'custom')).toMatch(/406.*failed to route/);
  });

  test.each([
    ['throws', typeThat(failing('broken')), 'broken'],
    ['makes up a destination', typeThat((rules) => [...toAll(rules), { name: 'a' }]), 'none of its rules'],
    ['chooses undefined', typeThat(() => [undefined]), 'none of its rules'],
    ['is async', typeThat(toAll, { match: async () => failing('late')() }), 'must be synchronous'],
  ])('closes only the channel if match %s', async (_how, type, cause) => {
    const { connection, channel, log } = await customExchange(type);
    expect(await refusalOfPublish(channel, 'custom')).toMatch(/406.*exchange 'custom' failed to route/);
    expect(await depthsOf(await connection.createChannel(), 'a', 'b')).toEqual([0, 0]);
    expect(log[0]).toMatchObject({ plugin: 'plugins[0]', err: { message: expect.stringContaining(cause) } });
  });

  test("cannot route to another exchange's destination", async () => {
    const everSeen = [];
    const { channel } = await customExchange(
      typeThat((rules) => {
        everSeen.push(...toAll(rules));
        return everSeen;
      }),
    );
    await publish(channel, 'custom');
    await channel.assertExchange('other', TYPE);
    expect(await refusalOfPublish(channel, 'other')).toMatch(/406.*exchange 'other' failed to route/);
  });

  test('undoes the transaction', async () => {
    const { connection, channel } = await customExchange(typeThat(failing('broken')));
    const transactor = (await connection.createChannel()).on('error', () => {});
    await selectTransaction(transactor);
    transactor.sendToQueue('a', Buffer.from('body'));
    transactor.publish('custom', '', Buffer.from('body'));
    await expect(commit(transactor)).rejects.toThrow(/406/);
    expect(await depthsOf(channel, 'a')).toEqual([0]);
  });

  test('has its dead letters held until they can be routed, without a line of log for each', async () => {
    const { broker, channel, log } = await customExchange(typeThat(failing('broken')));
    await channel.assertQueue('full', { maxLength: 0, deadLetterExchange: 'custom' });
    await Promise.all(Array.from({ length: 100 }, () => publish(channel, '', 'full')));
    await until(async () => (await api(broker, 'queues/%2F/full')).messages_held === 100);
    expect(log.length).toBeLessThan(10);

    await channel.deleteExchange('custom');
    await channel.assertExchange('custom', 'fanout');
    await channel.assertQueue('dead');
    await channel.bindQueue('dead', 'custom', '');
    await until(async () => (await channel.checkQueue('dead')).messageCount === 100);
  });
});

describe('after a restart', () => {
  const toOldest = typeThat((rules) => [rules[0].destination]);

  async function storedExchange() {
    const dataDir = await temporaryFolder();
    await (await customExchange(toOldest, { dataDir })).broker.close();
    return { dataDir };
  }

  test.each([
    ['is missing', [], "its type 'x-custom' is not loaded"],
    ['refuses it', [{ exchangeTypes: { [TYPE]: { createRouter: failing('too old') } } }], 'too old'],
    ['refuses a rule', [{ exchangeTypes: { [TYPE]: typeThat(toAll, { add: failing('bad') }) } }], 'bad'],
  ])('an exchange whose type %s is kept, refuses, and works again later', async (_how, plugins, cause) => {
    const folder = await storedExchange();
    const { broker, log } = await pluggedBroker(plugins, folder);
    const problem = new RegExp(`exchange 'custom' is unavailable: .*${cause}`);
    expect(log).toMatchObject([{ msg: expect.stringMatching(problem) }]);
    expect(await api(broker, 'exchanges')).toContainEqual(expect.objectContaining({ type: TYPE }));
    expect(await refusalOfPublish((await openChannel(broker)).channel, 'custom')).toMatch(problem);
    await expect((await openChannel(broker)).channel.bindQueue('a', 'custom', '')).rejects.toThrow(problem);
    await broker.close();

    const { channel } = await openChannel((await brokerWith(toOldest, folder)).broker);
    await publish(channel, 'custom');
    expect(await depthsOf(channel, 'a', 'b')).toEqual([0, 1]);
  });

  test('an exchange whose type is missing can be unbound and deleted for good', async () => {
    const folder = await storedExchange();
    const { broker } = await pluggedBroker([], folder);
    const { channel } = await openChannel(broker);
    await channel.unbindQueue('a', 'custom', 'to a', { size: 7 });
    expect(await api(broker, 'exchanges/%2F/custom/bindings/source')).toMatchObject([{ destination: 'b' }]);
    await channel.deleteExchange('custom');
    await broker.close();

    const again = await pluggedBroker([], folder);
    expect(await api(again.broker, 'definitions')).toMatchObject({ exchanges: [], bindings: [] });
    expect(again.log).toEqual([]);
  });
});
