// What a shovel has to do with messages that are refused, whichever broker refuses them.
import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { openChannel, testBroker } from '../support/broker.js';
import { apiAs } from '../support/http.js';
import { numberedBody, numberOf, publishNumbered, range } from '../support/numbered.js';
import { drain, shovelsOf } from '../support/shovels.js';

export const PARKED = 'amq.shovel.s.parked';

export function refusalCases(destinationOf) {
  async function setUp() {
    const [broker, far, name] = [await testBroker(), await destinationOf(), randomUUID()];
    const [here, there] = [(await openChannel(broker)).channel, (await openChannel(far)).channel];
    const shovels = shovelsOf(broker);
    await here.assertQueue('a');
    const start = (value) => shovels.put('s', { 'src-queue': 'a', 'dest-uri': far.url, ...value });
    return { here, there, name, shovels, start, api: apiAs(broker) };
  }

  test("one full queue gives the exchange's other queue no duplicate, and gets the rest from a redrive", async () => {
    const { here, there, name, shovels, start } = await setUp();
    const [full, beside] = [`${name}-full`, `${name}-beside`];
    await there.assertExchange(name, 'fanout');
    await there.assertQueue(full, { maxLength: 20, overflow: 'reject-publish' });
    await there.assertQueue(beside);
    for (const queue of [full, beside]) await there.bindQueue(queue, name, '');
    await publishNumbered(here, 'a', range(0, 30));
    await start({ 'dest-exchange': name });
    await shovels.reaches('s', {
      forwarded: 20,
      parked: 10,
      pending: 0,
      reason: expect.stringContaining('nacked'),
    });
    expect(await shovels.redrive('s', { queue: full })).toEqual({ forwarded: 0, parked: 10 });
    expect(await drain(there, full)).toEqual(range(0, 20));
    expect(await shovels.redrive('s', { queue: full })).toEqual({ forwarded: 10, parked: 0 });
    expect([await drain(there, full), await drain(there, beside)]).toEqual([range(20, 30), range(0, 30)]);
    expect(await shovels.status('s')).not.toHaveProperty('reason');
  });

  test('more unroutable messages than the prefetch hold up no other, and are sent on under their own keys', async () => {
    const { here, there, name, shovels, start } = await setUp();
    await there.assertExchange(name, 'direct');
    await there.assertQueue(name);
    await there.bindQueue(name, name, 'known');
    await here.bindQueue('a', 'amq.topic', '#');
    for (const number of range(0, 1250))
      here.publish('amq.topic', number < 1200 ? 'new' : 'known', numberedBody(number));
    await start({ 'dest-exchange': name });
    await shovels.reaches('s', { forwarded: 50, parked: 1200, reason: expect.stringContaining("key 'new'") });
    await there.bindQueue(name, name, 'new');
    expect(await shovels.redrive('s', { count: 200 })).toEqual({ forwarded: 200, parked: 0 });
    expect(await shovels.redrive('s')).toEqual({ forwarded: 1000, parked: 0 });
    expect(await drain(there, name)).toEqual([...range(1200, 1250), ...range(0, 1200)]);
  });

  test('a destination queue that is full for a while gets every message, in order', async () => {
    const { here, there, name, shovels, start } = await setUp();
    await there.assertQueue(name, { maxLength: 30, overflow: 'reject-publish' });
    await publishNumbered(here, 'a', range(0, 150));
    await start({ 'dest-queue': name });
    await shovels.reaches('s', { forwarded: 30, pending: 120, blocked_status: 'blocked' });
    const received = [];
    await there.prefetch(1);
    await there.consume(name, (message) => {
      received.push(numberOf(message.content));
      there.ack(message);
    });
    await shovels.reaches('s', { forwarded: 150, parked: 0, failures: 0, blocked_status: 'running' });
    await expect.poll(() => received).toEqual(range(0, 150));
  });

  test('a message that can never fit its queue is parked', async () => {
    const { here, there, name, shovels, start } = await setUp();
    await there.assertQueue(name, { overflow: 'reject-publish', arguments: { 'x-max-length-bytes': 5000 } });
    await publishNumbered(here, 'a', [0], {}, 6000);
    await publishNumbered(here, 'a', range(1, 10));
    await start({ 'dest-queue': name });
    await shovels.reaches('s', { forwarded: 9, parked: 1, blocked_status: 'running' });
    expect([await drain(there, name), await drain(here, PARKED)]).toEqual([range(1, 10), [0]]);
  });

  test('a message that closes the channel is parked, and those around it arrive once and in order', async () => {
    const { here, there, name, shovels, start, api } = await setUp();
    const isBad = (number) => number % 100 === 70;
    await api.put('users/guest', { tags: 'administrator,impersonator' });
    await publishNumbered(here, 'a', range(0, 300), (number) => ({
      persistent: true,
      userId: isBad(number) ? 'another' : undefined,
    }));
    await start({ 'dest-queue': name });
    await shovels.reaches('s', {
      forwarded: 297,
      parked: 3,
      failures: 0,
      reason: expect.stringContaining('user_id'),
    });
    expect(await drain(there, name)).toEqual(range(0, 300).filter((number) => !isBad(number)));
  });

  test("a message whose own exchange is missing is parked, and the others' arrive", async () => {
    const { here, there, name, shovels, start } = await setUp();
    await there.assertQueue(name);
    await there.bindQueue(name, 'amq.direct', name);
    await here.assertExchange(name, 'direct');
    for (const exchange of [name, 'amq.direct']) await here.bindQueue('a', exchange, name);
    for (const number of range(0, 50))
      here.publish(number === 30 ? name : 'amq.direct', name, numberedBody(number));
    await start({});
    await shovels.reaches('s', { forwarded: 49, parked: 1, reason: expect.stringContaining('no exchange') });
    expect(await drain(there, name)).toHaveLength(49);
  });
}
