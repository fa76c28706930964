import { expect } from 'vitest';
import { channelError } from './support/errors.ts';
import { test } from './support/test.ts';

test.for([
  [{ expiration: 'abc' }, "invalid expiration 'abc': no_integer"],
  [{ expiration: '' }, "invalid expiration '': …"],
  [{ expiration: '-1' }, "invalid expiration '-1': …"],
  [{ expiration: '1.5' }, "invalid expiration '1.5': …"],
  [{ expiration: '315360000001' }, "invalid expiration '315360000001': …"],
  [{ deliveryMode: 7 }, 'invalid message: {delivery_mode_unknown,7}'],
])(
  'a message with %j closes the channel and is not queued',
  async ([properties, detail], { client, raw }) => {
    const queue = await client.queue();
    raw.publish({ routingKey: queue }, 'body', properties);
    expect(await raw.error()).toEqual(channelError(406, detail, 'basic.publish'));
    expect(await client.drain(queue)).toEqual([]);
  },
);
