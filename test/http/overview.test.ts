import { expect, test } from 'vitest';
import { api, GUEST_LOGIN, openChannel, testBroker } from '../support/broker.js';
import { publishNumbered, range } from '../support/numbered.js';

test.each([
  ['no login', {}],
  ['a wrong password', { authorization: `Basic ${btoa('guest:wrong')}` }],
  ['an unknown user', { authorization: `Basic ${btoa('nobody:guest')}` }],
  ['a malformed header', { authorization: 'Basic !!!' }],
])('%s gets 401', async (_name, headers) => {
  const broker = await testBroker();
  for (const path of ['/api/overview', '/api/queues', '/nothing']) {
    expect((await fetch(broker.httpUrl + path, { headers })).status).toBe(401);
  }
});

test('an unknown path gets the 404 that RabbitMQ gives', async () => {
  const response = await fetch(`${(await testBroker()).httpUrl}/api/nothing`, { headers: GUEST_LOGIN });
  expect([response.status, await response.json()]).toEqual([
    404,
    { error: 'Object Not Found', reason: 'Not Found' },
  ]);
});

test('queues and the overview show current figures', async () => {
  const broker = await testBroker({ vhosts: ['other'] });
  const { channel } = await openChannel(broker);
  await channel.assertQueue('work', { maxLength: 4, arguments: { note: { tags: ['a', 1, true] } } });
  await (await openChannel({ url: `${broker.url}/other` })).channel.assertQueue('work', { exclusive: true });
  await publishNumbered(channel, 'work', range(0, 5));
  await publishNumbered(channel, 'nowhere', [0]);
  channel.ack(await channel.get('work'));
  await channel.get('work');

  expect(await api(broker, 'queues')).toMatchObject([
    {
      vhost: '/',
      name: 'work',
      durable: true,
      arguments: { 'x-max-length': 4, note: { tags: ['a', 1, true] } },
      messages: 3,
      messages_ready: 2,
      messages_unacknowledged: 1,
      message_bytes: 300,
    },
    { vhost: 'other', name: 'work', exclusive: true, messages: 0 },
  ]);
  expect(await api(broker, 'overview')).toMatchObject({
    product_name: 'Leveret',
    object_totals: { connections: 2, channels: 2, queues: 2, exchanges: 14, consumers: 0 },
    queue_totals: { messages: 3, messages_ready: 2, messages_unacknowledged: 1 },
    message_stats: { publish: 6, deliver_get: 2, ack: 1 },
    discarded_messages: { unroutable: 1, maxlen: 1, expired: 0 },
  });
});
