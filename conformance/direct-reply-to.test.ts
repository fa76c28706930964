import { describe, expect } from 'vitest';
import { differs } from './support/broker.ts';
import { channelError, QUIET } from './support/errors.ts';
import { test } from './support/test.ts';

const REPLY_TO = 'amq.rabbitmq.reply-to';
const consumeReplies = { queue: REPLY_TO, noAck: true, consumerTag: 'replies' };

/** Sends a request from the raw channel and gives the address that the responder sees. */
async function request(raw, responder) {
  const queue = await responder.queue();
  await raw.call('basic.consume', consumeReplies);
  raw.publish({ routingKey: queue }, 'request', { replyTo: REPLY_TO });
  return (await responder.take(queue)).properties.replyTo;
}

describe('the requester', () => {
  test('has its reply_to rewritten, and its other properties kept', async ({ client, connect }) => {
    const [responder, queue] = [await connect(), await client.queue()];
    const properties = { correlationId: '42', messageId: 'id', headers: { key: 'value' } };
    await client.consume(REPLY_TO, { noAck: true });
    await client.send(queue, 'request', { replyTo: REPLY_TO, ...properties });
    expect((await responder.take(queue)).properties).toMatchObject({
      replyTo: expect.stringMatching(/^amq\.rabbitmq\.reply-to\../),
      ...properties,
    });
  });

  test('must consume with no-ack', async ({ raw }) => {
    expect(await raw.refusal('basic.consume', { queue: REPLY_TO })).toEqual(
      channelError(406, 'reply consumer cannot acknowledge', 'basic.consume'),
    );
  });

  test('has one reply consumer per channel at a time', async ({ raw }) => {
    await raw.call('basic.consume', consumeReplies);
    await raw.call('basic.cancel', { consumerTag: 'replies' });
    await raw.call('basic.consume', consumeReplies);
    expect(await raw.refusal('basic.consume', { ...consumeReplies, consumerTag: 'second' })).toEqual(
      channelError(406, 'reply consumer already set', 'basic.consume'),
    );
  });

  test('must consume on the channel that publishes', async ({ client, raw }) => {
    await (await raw.connection.openChannel()).call('basic.consume', consumeReplies);
    raw.publish({ routingKey: await client.queue() }, 'request', { replyTo: REPLY_TO });
    expect(await raw.error()).toEqual(
      channelError(406, 'fast reply consumer does not exist', 'basic.publish'),
    );
  });

  test.for([false, true])('may declare the bare name, passive %s', async (passive, { raw }) => {
    expect(await raw.call('queue.declare', { queue: REPLY_TO, passive })).toMatchObject({
      queue: REPLY_TO,
      messageCount: 0,
      consumerCount: 1,
    });
  });
});

describe('the responder', () => {
  test('reaches the right requester through the default exchange', async ({ client, raw, openRaw }) => {
    const second = await openRaw();
    const addresses = [await request(raw, client), await request(second, client)];
    await client.send(addresses[1], 'for the second');
    await client.send(addresses[0], 'for the first');
    expect(await raw.expect('basic.deliver')).toMatchObject({
      consumerTag: 'replies',
      deliveryTag: 1,
      exchange: '',
      routingKey: addresses[0],
      body: 'for the first',
    });
    expect(await second.expect('basic.deliver')).toMatchObject({ body: 'for the second' });
  });

  test('can tell with a passive declare whether the requester still consumes', async ({ client, raw }) => {
    const address = await request(raw, client);
    expect(await client.exists('Queue', address)).toBe(true);
    await raw.call('basic.cancel', { consumerTag: 'replies' });
    expect(await client.exists('Queue', address)).toBe(false);
  });

  test('has a late reply confirmed and dropped', async ({ client, raw }) => {
    const address = await request(raw, client);
    await raw.call('basic.cancel', { consumerTag: 'replies' });
    await client.send(address, 'too late');
    expect(await raw.roundTrip()).toMatchObject(QUIET);
  });

  test('has a mandatory reply delivered, which only RabbitMQ 3 also returns', async ({ client, raw }) => {
    await client.send(await request(raw, client), 'reply', { mandatory: true });
    expect(await raw.expect('basic.deliver')).toMatchObject({ body: 'reply' });
    expect(client.returned).toHaveLength(differs({ leveret: 0, rabbitmq3: 1, rabbitmq4: 0 }));
  });
});
