import { expect } from 'vitest';
import { differs } from './support/broker.ts';
import { channelError } from './support/errors.ts';
import { test } from './support/test.ts';

test.for([
  [{ expiration: 'abc' }, "invalid expiration 'abc': no_integer"],
  [{ expiration: '' }, "invalid expiration '': …"],
  [{ expiration: '-1' }, "invalid expiration '-1': …"],
  [{ expiration: '1.5' }, "invalid expiration '1.5': …"],
  [{ expiration: '315360000001' }, "invalid expiration '315360000001': …"],
])(
  'a message with %j closes the channel and is not queued',
  async ([properties, detail], { client, raw }) => {
    const queue = await client.queue();
    raw.publish({ routingKey: queue }, 'body', properties);
    expect(await raw.error()).toEqual(channelError(406, detail, 'basic.publish'));
    expect(await client.drain(queue)).toEqual([]);
  },
);

test('an unknown delivery mode is accepted, except by RabbitMQ 3', async ({ client, raw }) => {
  await raw.call('confirm.select');
  raw.publish({ routingKey: await client.queue() }, 'body', { deliveryMode: 7 });
  expect((await raw.next()).method).toBe(
    differs({ leveret: 'basic.ack', rabbitmq3: 'channel.close', rabbitmq4: 'basic.ack' }),
  );
});
