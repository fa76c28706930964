import { describe, expect } from 'vitest';
import { differs } from './support/broker.ts';
import { channelError, QUIET } from './support/errors.ts';
import { unique } from './support/names.ts';
import { test } from './support/test.ts';

describe('modes', () => {
  test.for([
    ['confirm.select', 'tx.select', 'cannot switch from confirm to tx mode'],
    ['tx.select', 'confirm.select', 'cannot switch from tx to confirm mode'],
  ])('%s rules out %s', async ([first, second, detail], { raw }) => {
    await raw.call(first);
    expect(await raw.refusal(second)).toEqual(channelError(406, detail, second));
  });

  test.for(['tx.commit', 'tx.rollback'])('%s needs tx.select', async (method, { raw }) => {
    expect(await raw.refusal(method)).toEqual(channelError(406, 'channel is not transactional', method));
  });

  test.for(['tx.select', 'tx.commit', 'tx.rollback'])(
    '%s succeeds in an empty transaction',
    async (method, { raw }) => {
      await raw.call('tx.select');
      expect(await raw.reply(method)).toMatchObject({ method: `${method}-ok` });
    },
  );
});

describe('publishes', () => {
  test.for([1, 2])('take effect at commit, delivery mode %i', async (deliveryMode, { client, raw }) => {
    const queue = await client.queue({}, { durable: true });
    await raw.call('tx.select');
    for (const bodies of [['1', '2'], ['3']]) {
      for (const body of bodies) raw.publish({ routingKey: queue }, body, { deliveryMode });
      await raw.roundTrip();
      expect(await client.drain(queue)).toEqual([]);
      await raw.call('tx.commit');
      expect(await client.drain(queue)).toEqual(bodies);
    }
  });

  test('are dropped by a rollback, and by closing the channel', async ({ client, raw }) => {
    const routingKey = await client.queue();
    await raw.call('tx.select');
    raw.publish({ routingKey }, 'rolled back');
    await raw.call('tx.rollback');
    raw.publish({ routingKey }, 'committed');
    await raw.call('tx.commit');
    raw.publish({ routingKey }, 'abandoned');
    await raw.call('channel.close', { code: 200 });
    expect(await client.drain(routingKey)).toEqual(['committed']);
  });

  test('are returned just before commit-ok', async ({ raw }) => {
    await raw.call('tx.select');
    raw.publish({ routingKey: unique('nowhere'), mandatory: true }, 'lost');
    expect(await raw.roundTrip()).toMatchObject(QUIET);
    raw.send('tx.commit');
    expect([await raw.next(), await raw.next()]).toMatchObject([
      { method: 'basic.return', code: 312, body: 'lost' },
      { method: 'tx.commit-ok' },
    ]);
  });

  test('that a queue refuses fail the commit, which on Leveret then applies nothing', async ({
    client,
    raw,
  }) => {
    const open = await client.queue();
    const full = await client.queueWith(['there'], { 'x-max-length': 1, 'x-overflow': 'reject-publish' });
    await raw.call('tx.select');
    raw.publish({ routingKey: open }, 'fits');
    raw.publish({ routingKey: full }, 'refused');
    expect(await raw.refusal('tx.commit')).toEqual(
      channelError(406, differs({ leveret: '…', rabbitmq: 'partial tx completion' }), 'tx.commit'),
    );
    expect(await client.drain(open)).toEqual(differs({ leveret: [], rabbitmq: ['fits'] }));
    expect(await client.drain(full)).toEqual(['there']);
  });
});

describe('acknowledgements', () => {
  async function holdInTransaction(raw, queue, count = 1) {
    await raw.call('tx.select');
    for (let held = 0; held < count; held++) await raw.call('basic.get', { queue });
  }

  test('count only if committed', async ({ client, raw }) => {
    const queue = await client.queueWith(['committed', 'abandoned']);
    await holdInTransaction(raw, queue, 2);
    raw.send('basic.ack', { deliveryTag: 1 });
    await raw.call('tx.commit');
    raw.send('basic.ack', { deliveryTag: 2 });
    await raw.call('channel.close', { code: 200 });
    await client.waitForCount(queue, 1);
    expect(await client.drain(queue)).toEqual(['abandoned']);
  });

  test('that are rolled back leave the tag outstanding, and do not requeue', async ({ client, raw }) => {
    const queue = await client.queueWith(['held']);
    await holdInTransaction(raw, queue);
    raw.send('basic.ack', { deliveryTag: 1 });
    await raw.call('tx.rollback');
    expect(await raw.reply('basic.get', { queue })).toMatchObject({ method: 'basic.get-empty' });

    raw.send('basic.reject', { deliveryTag: 1, requeue: true });
    await raw.call('tx.commit');
    expect((await client.take(queue)).fields.redelivered).toBe(true);
  });

  test('requeue and dead-letter at commit', async ({ client, raw }) => {
    const { queue, dead } = await client.deadLettering();
    await client.send(queue, ['requeued', 'rejected']);
    await holdInTransaction(raw, queue, 2);
    raw.send('basic.nack', { deliveryTag: 1, requeue: true });
    raw.send('basic.reject', { deliveryTag: 2 });
    expect(await raw.reply('basic.get', { queue })).toMatchObject({ method: 'basic.get-empty' });
    expect(await client.count(dead)).toBe(0);

    await raw.call('tx.commit');
    expect((await client.take(queue)).content.toString()).toBe('requeued');
    expect((await client.take(dead)).content.toString()).toBe('rejected');
  });

  test('of the same tag twice close the channel', async ({ client, raw }) => {
    await holdInTransaction(raw, await client.queueWith(['held']));
    raw.send('basic.ack', { deliveryTag: 1 });
    expect(await raw.refusal('basic.ack', { deliveryTag: 1 })).toEqual(
      channelError(406, 'unknown delivery tag 1'),
    );
  });
});
