import { describe, expect } from 'vitest';
import { broker } from './support/broker.ts';
import { OTHER_VHOST } from './support/describe-broker.ts';
import { channelError, QUIET } from './support/errors.ts';
import { test } from './support/test.ts';

describe.runIf(broker.hasOtherVhost && broker.vhost !== OTHER_VHOST)('another vhost', () => {
  test('has its own predeclared exchanges', async ({ openRaw }) => {
    const other = await openRaw({ vhost: OTHER_VHOST });
    expect(await other.roundTrip()).toMatchObject(QUIET);
  });

  test("does not see this one's queues and exchanges", async ({ client, openRaw }) => {
    const [queue, exchange] = [await client.queue(), await client.exchange('direct')];
    const other = await openRaw({ vhost: OTHER_VHOST });
    expect(await other.refusal('queue.declare', { queue, passive: true })).toEqual(
      channelError(404, `no queue '${queue}' in vhost '${OTHER_VHOST}'`),
    );
    expect(await other.refusal('exchange.declare', { exchange, passive: true })).toEqual(
      channelError(404, `no exchange '${exchange}' in vhost '${OTHER_VHOST}'`),
    );
  });

  test('can use the same names for its own messages', async ({ client, openRaw }) => {
    const queue = await client.queue();
    await client.channel.bindQueue(queue, 'amq.direct', queue);
    const other = await openRaw({ vhost: OTHER_VHOST });
    await other.call('queue.declare', { queue, exclusive: true });
    await other.call('queue.bind', { queue, exchange: 'amq.direct', routingKey: queue });
    await other.call('basic.consume', { queue, noAck: true });

    await client.publish('amq.direct', queue, 'here');
    other.publish({ exchange: 'amq.direct', routingKey: queue }, 'there');
    expect(await other.expect('basic.deliver')).toMatchObject({ body: 'there' });
    expect(await client.drain(queue)).toEqual(['here']);
  });
});
