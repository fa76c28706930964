import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { bodyOf } from './support/client.ts';
import { test } from './support/test.ts';

const SHORT = 50;
const LONG = 600_000;
const ttl = (value) => ({ 'x-message-ttl': value });

/** For tests of what must have expired, or must not have: there is no event to wait for. */
const outlastShort = () => sleep(4 * SHORT);

describe.concurrent('message TTL', () => {
  test.for([
    ['the queue TTL alone', ttl(SHORT), undefined],
    ['the expiration alone', {}, SHORT],
    ['a queue TTL below the expiration', ttl(SHORT), LONG],
    ['an expiration below the queue TTL', ttl(LONG), SHORT],
  ])('%s expires a message that nobody asks for', async ([, args, expiration], { client }) => {
    const { queue, dead } = await client.deadLettering(args);
    await client.send(queue, 'body', { expiration });
    expect((await client.take(dead)).properties.headers['x-first-death-reason']).toBe('expired');
    expect(await client.count(queue)).toBe(0);
  });

  test('messages expire in order, and not early', async ({ client }) => {
    const { queue, dead } = await client.deadLettering(ttl(500));
    const consumer = await client.consume(dead);
    const began = performance.now();
    await client.send(queue, ['1', '2', '3']);
    await consumer.waitFor(1);
    expect(performance.now() - began).toBeGreaterThan(450);
    expect(await consumer.bodies(3)).toEqual(['1', '2', '3']);
  });

  // Timers of 32 bits, signed or not, would wrap around and fire at once.
  test.for([2 ** 31 + 1, 2 ** 32 + 1, 2 ** 27 * 1000, 315_360_000_000])(
    'a duration of %i ms is kept to',
    async (duration, { client }) => {
      const queues = [await client.queue(ttl(duration)), await client.queue({ 'x-expires': duration })];
      for (const queue of queues) await client.send(queue, 'kept');
      const plain = await client.queue();
      await client.send(plain, 'kept', { expiration: duration });
      await outlastShort();
      for (const queue of [...queues, plain]) expect(await client.drain(queue)).toEqual(['kept']);
    },
  );

  test.for(['get', 'consume'])(
    'a message that expired behind a live one never reaches %s',
    async (how, { client }) => {
      const queue = await client.queueWith(['head']);
      await client.send(queue, 'expired', { expiration: SHORT });
      await client.send(queue, 'tail');
      await outlastShort();
      const bodies = how === 'get' ? client.drain(queue) : (await client.consume(queue)).bodies(2);
      expect(await bodies).toEqual(['head', 'tail']);
    },
  );

  test('an unacknowledged message does not expire, but keeps its deadline for a requeue', async ({
    client,
  }) => {
    const { queue, dead } = await client.deadLettering(ttl(1000));
    const consumer = await client.consume(queue);
    await client.send(queue, 'held');
    const [held] = await consumer.waitFor(1);
    await sleep(1200);
    expect(await client.count(dead)).toBe(0);

    client.channel.nack(held);
    expect(bodyOf(await client.take(dead))).toBe('held');
    expect(await consumer.bodies(1)).toEqual(['held']);
  });

  test.for([
    ['queue TTL', ttl(0), {}],
    ['expiration', {}, { expiration: 0 }],
  ])('%s 0 delivers only to a consumer that is ready', async ([, args, options], { client }) => {
    const { queue, dead } = await client.deadLettering(args);
    await client.send(queue, 'no consumer', options);
    expect(bodyOf(await client.take(dead))).toBe('no consumer');

    await client.channel.prefetch(1);
    const consumer = await client.consume(queue);
    await client.send(queue, ['ready', 'no room'], options);
    expect(bodyOf(await client.take(dead))).toBe('no room');
    expect(await consumer.bodies(1)).toEqual(['ready']);
  });

  test('each queue keeps its own time for a shared message', async ({ client }) => {
    const { queue, dead } = await client.deadLettering(ttl(SHORT));
    const patient = await client.queue();
    await client.send(queue, 'shared', { CC: [patient] });
    await client.take(dead);
    expect(await client.drain(patient)).toEqual(['shared']);
  });
});
