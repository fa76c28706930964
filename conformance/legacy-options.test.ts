import { expect } from 'vitest';
import { connectionError } from './support/errors.ts';
import { test } from './support/test.ts';

test.for([
  ['channel.flow', 'active=false', { active: false }],
  ['basic.recover', 'requeue=false', { requeue: false }],
  ['basic.qos', 'prefetch_size!=0 (1024)', { prefetchSize: 1024 }],
])('%s with %s is not implemented', async ([method, detail, fields], { raw }) => {
  expect(await raw.refusal(method, fields)).toEqual(connectionError(540, detail, method));
});

test('basic.publish with immediate=true is not implemented', async ({ client, raw }) => {
  raw.publish({ routingKey: await client.queue(), immediate: true });
  expect(await raw.error()).toEqual(connectionError(540, 'immediate=true', 'basic.publish'));
});

test('no-local is ignored', async ({ client, raw }) => {
  const queue = await client.queue();
  await raw.call('basic.consume', { queue, noLocal: true, noAck: true });
  raw.publish({ routingKey: queue }, 'my own');
  expect(await raw.next()).toMatchObject({ method: 'basic.deliver', body: 'my own' });
});

test('access.request is answered', async ({ raw }) => {
  expect(await raw.reply('access.request', { realm: '/data' })).toMatchObject({
    method: 'access.request-ok',
  });
});

test('channel.flow with active=true is answered', async ({ raw }) => {
  expect(await raw.reply('channel.flow', { active: true })).toMatchObject({
    method: 'channel.flow-ok',
    active: true,
  });
});
