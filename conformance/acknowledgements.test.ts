import { describe, expect } from 'vitest';
import { channelError, QUIET } from './support/errors.ts';
import { test } from './support/test.ts';

const unknownTag = (tag, method) => channelError(406, `unknown delivery tag ${tag}`, method);

describe('delivery tags', () => {
  test('count from 1 across get-ok and deliver, no-ack included', async ({ client, raw }) => {
    const queue = await client.queueWith(['1', '2', '3', '4']);
    const deliveries = [
      await raw.call('basic.get', { queue }),
      await raw.call('basic.get', { queue, noAck: true }),
    ];
    await raw.call('basic.consume', { queue, noAck: true });
    deliveries.push(await raw.expect('basic.deliver'), await raw.expect('basic.deliver'));
    expect(deliveries.map((delivery) => delivery.deliveryTag)).toEqual([1, 2, 3, 4]);
  });

  test('belong to one channel', async ({ client, raw }) => {
    const queue = await client.queueWith(['1', '2']);
    const other = await raw.connection.openChannel();
    await raw.call('basic.get', { queue });
    expect(await other.refusal('basic.ack', { deliveryTag: 1 })).toEqual(unknownTag(1, 'basic.ack'));
    expect(await other.call('basic.get', { queue })).toMatchObject({ deliveryTag: 1, body: '2' });
  });
});

describe('settling a tag that is not outstanding closes the channel', () => {
  test.for([
    ['basic.ack', false],
    ['basic.ack', true],
    ['basic.nack', false],
    ['basic.nack', true],
    ['basic.reject', false],
  ])('%s of a future tag, multiple %s', async ([method, multiple], { client, raw }) => {
    const queue = await client.queueWith(['held']);
    await raw.call('basic.get', { queue });
    expect(await raw.refusal(method, { deliveryTag: 9, multiple })).toEqual(unknownTag(9, method));
    expect((await client.take(queue)).fields.redelivered).toBe(true);
  });

  test.for([false, true])('a second ack, multiple %s', async (multiple, { client, raw }) => {
    const queue = await client.queueWith(['1', '2', '3']);
    for (let count = 0; count < 3; count++) await raw.call('basic.get', { queue });
    raw.send('basic.ack', { deliveryTag: 2 });
    expect(await raw.refusal('basic.ack', { deliveryTag: 2, multiple })).toEqual(unknownTag(2, 'basic.ack'));
  });

  test('an ack of a no-ack delivery', async ({ client, raw }) => {
    await raw.call('basic.get', { queue: await client.queueWith(['1']), noAck: true });
    expect(await raw.refusal('basic.ack', { deliveryTag: 1 })).toEqual(unknownTag(1, 'basic.ack'));
  });

  test('tag 0 without multiple', async ({ raw }) => {
    expect(await raw.refusal('basic.ack', { deliveryTag: 0 })).toEqual(unknownTag(0, 'basic.ack'));
  });
});

describe('what is settled does not come back', () => {
  test.for([
    ['basic.ack', { deliveryTag: 2 }, ['1', '3']],
    ['basic.ack', { deliveryTag: 2, multiple: true }, ['3']],
    ['basic.ack', { deliveryTag: 0, multiple: true }, []],
    ['basic.nack', { deliveryTag: 2 }, ['1', '3']],
    ['basic.nack', { deliveryTag: 2, multiple: true }, ['3']],
    ['basic.nack', { deliveryTag: 0, multiple: true }, []],
    ['basic.reject', { deliveryTag: 2 }, ['1', '3']],
  ])('%s %j', async ([method, fields, left], { client, raw }) => {
    const queue = await client.queueWith(['1', '2', '3']);
    for (let count = 0; count < 3; count++) await raw.call('basic.get', { queue });
    raw.send(method, fields);
    await raw.call('channel.close', { code: 200 });
    await client.waitForCount(queue, left.length);
    expect(await client.drain(queue)).toEqual(left);
  });
});

test.for(['basic.ack', 'basic.nack'])(
  '%s of everything is fine when there is nothing',
  async (method, { raw }) => {
    raw.send(method, { deliveryTag: 0, multiple: true });
    expect(await raw.roundTrip()).toMatchObject(QUIET);
  },
);
