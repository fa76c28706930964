import { describe, expect } from 'vitest';
import { test } from './support/test.ts';

const SIX = ['1', '2', '3', '4', '5', '6'];

describe('round robin', () => {
  test('consumers take turns', async ({ client }) => {
    const queue = await client.queue();
    const consumers = [await client.consume(queue), await client.consume(queue), await client.consume(queue)];
    await client.send(queue, SIX);
    expect(await Promise.all(consumers.map((consumer) => consumer.bodies(2)))).toEqual([
      ['1', '4'],
      ['2', '5'],
      ['3', '6'],
    ]);
  });

  test('a consumer without room is passed over', async ({ client }) => {
    const queue = await client.queue();
    await client.channel.prefetch(1);
    const narrow = await client.consume(queue);
    await client.channel.prefetch(0);
    const wide = await client.consume(queue);
    await client.send(queue, SIX);
    expect(await wide.bodies(5)).toEqual(SIX.slice(1));
    expect(await narrow.bodies(1)).toEqual(['1']);
  });
});

describe('consumer priority', () => {
  test('higher consumers are filled first, and the default is 0', async ({ client }) => {
    const queue = await client.queue();
    await client.channel.prefetch(2);
    const low = await client.consume(queue, { priority: -1 });
    const normal = await client.consume(queue);
    const high = await client.consume(queue, { priority: 10 });
    await client.send(queue, SIX);
    expect(await high.bodies(2)).toEqual(['1', '2']);
    expect(await normal.bodies(2)).toEqual(['3', '4']);
    expect(await low.bodies(2)).toEqual(['5', '6']);
  });

  test('equals take turns, and a lower one waits until they are gone', async ({ client }) => {
    const queue = await client.queue();
    const low = await client.consume(queue);
    const equals = [
      await client.consume(queue, { priority: 5 }),
      await client.consume(queue, { priority: 5 }),
    ];
    await client.send(queue, ['1', '2', '3', '4']);
    expect(await equals[0].bodies(2)).toEqual(['1', '3']);
    expect(await equals[1].bodies(2)).toEqual(['2', '4']);

    for (const { tag } of equals) await client.channel.cancel(tag);
    await client.send(queue, '5');
    expect(await low.bodies(1)).toEqual(['5']);
  });
});

describe('single active consumer', () => {
  const single = { 'x-single-active-consumer': true };

  test('only the first receives, all are counted, and the next takes over on a cancel', async ({
    client,
  }) => {
    const queue = await client.queue(single);
    const [first, second, third] = [
      await client.consume(queue),
      await client.consume(queue),
      await client.consume(queue),
    ];
    expect(await client.channel.checkQueue(queue)).toMatchObject({ consumerCount: 3 });
    await client.send(queue, ['1', '2']);
    expect(await first.bodies(2)).toEqual(['1', '2']);

    await client.channel.cancel(first.tag);
    await client.send(queue, ['3', '4']);
    expect(await second.bodies(2)).toEqual(['3', '4']);
    expect(await third.bodies(0)).toEqual([]);
  });

  test('the others get nothing while it is full, and everything once its channel closes', async ({
    client,
  }) => {
    const queue = await client.queue(single);
    const channel = await client.openChannel();
    await channel.prefetch(1);
    const active = await client.consume(queue, {}, channel);
    const waiting = await client.consume(queue);
    await client.send(queue, ['1', '2']);
    expect(await active.bodies(1)).toEqual(['1']);
    expect(await waiting.bodies(0)).toEqual([]);

    await channel.close();
    expect(await waiting.bodies(2)).toEqual(['1', '2']);
  });
});
