import { describe, expect } from 'vitest';
import { NO_RIGHTS } from '../support/api.ts';
import { differs } from '../support/broker.ts';
import { channelError, QUIET } from '../support/errors.ts';
import { test } from '../support/managed-test.ts';

const BIND_QUEUE = { queue: 'q', exchange: 'x' };
const BIND_EXCHANGE = { source: 'x', destination: 'y' };

/** A title, the method with its fields, and all that it needs: right, kind and name. */
const OPERATIONS = [
  ['declare a queue', 'queue.declare', { queue: 'new' }, ['configure queue new']],
  ['declare a queue again', 'queue.declare', { queue: 'q' }, ['configure queue q']],
  ['delete a queue', 'queue.delete', { queue: 'q' }, ['configure queue q']],
  [
    'declare an exchange',
    'exchange.declare',
    { exchange: 'new', type: 'direct' },
    ['configure exchange new'],
  ],
  ['delete an exchange', 'exchange.delete', { exchange: 'x' }, ['configure exchange x']],
  ['get', 'basic.get', { queue: 'q' }, ['read queue q']],
  ['consume', 'basic.consume', { queue: 'q' }, ['read queue q']],
  ['purge', 'queue.purge', { queue: 'q' }, ['read queue q']],
  ['bind a queue', 'queue.bind', BIND_QUEUE, ['write queue q', 'read exchange x']],
  ['unbind a queue', 'queue.unbind', BIND_QUEUE, ['write queue q', 'read exchange x']],
  ['bind an exchange', 'exchange.bind', BIND_EXCHANGE, ['write exchange y', 'read exchange x']],
  ['unbind an exchange', 'exchange.unbind', BIND_EXCHANGE, ['write exchange y', 'read exchange x']],
  [
    'declare a queue with a dead-letter exchange',
    'queue.declare',
    { queue: 'new', arguments: { 'x-dead-letter-exchange': 'x' } },
    ['configure queue new', 'read queue new', 'write exchange x'],
  ],
  [
    'declare an exchange with an alternate',
    'exchange.declare',
    { exchange: 'new', type: 'direct', arguments: { 'alternate-exchange': 'x' } },
    ['configure exchange new', 'read exchange new', 'write exchange x'],
  ],
] as const;

const rightsFor = (needs) => Object.fromEntries(needs.map(([right, , name]) => [right, `^${name}$`]));

test.for(OPERATIONS)('the rights needed to %s', async ([, method, fields, texts], { tenant, client }) => {
  await tenant.declare('q');
  await client.send('q', 'waiting');
  for (const exchange of ['x', 'y']) await client.channel.assertExchange(exchange, 'direct');
  const needs = texts.map((text) => text.split(' '));

  for (const [right, kind, name] of needs) {
    const allButOne = { configure: '.*', write: '.*', read: '.*', [right]: `^(?!${name}$)` };
    const { user, raw } = await tenant.openWith(allButOne);
    expect(await raw.refusal(method, fields)).toEqual({
      ...tenant.refused(user, right, kind, name),
      cause: method,
    });
  }
  const { raw } = await tenant.openWith(rightsFor(needs));
  expect(await raw.reply(method, fields)).toMatchObject({ method: `${method}-ok` });
});

test('a publish needs write on the exchange, and nothing on the queue', async ({ tenant, client }) => {
  const queue = await client.boundQueue('amq.fanout');
  const { user, raw } = await tenant.openWith({ configure: '.*', read: '.*', write: queue });
  raw.publish({ exchange: 'amq.fanout' }, 'refused');
  expect(await raw.error()).toEqual({
    ...tenant.refused(user, 'write', 'exchange', 'amq.fanout'),
    cause: 'basic.publish',
  });

  const writer = await tenant.connect(await tenant.user({ rights: { write: '^amq\\.fanout$' } }));
  await writer.publish('amq.fanout', '', 'allowed');
  expect(await client.drain(queue)).toEqual(['allowed']);
});

test('a passive declare needs nothing, or in RabbitMQ 4.3 any one right', async ({ tenant }) => {
  await tenant.declare('q');
  const { raw } = await tenant.openWith(
    differs({ leveret: NO_RIGHTS, rabbitmq3: NO_RIGHTS, rabbitmq4: { read: '.*' } }),
  );
  expect(await raw.call('queue.declare', { queue: 'q', passive: true })).toMatchObject({ queue: 'q' });
  expect(await raw.reply('exchange.declare', { exchange: 'amq.topic', passive: true })).toMatchObject(QUIET);
  expect(await raw.refusal('queue.declare', { queue: 'missing', passive: true })).toEqual(channelError(404));
});

describe('a refusal comes before a 404', () => {
  test.for([
    ['basic.get', 'read'],
    ['basic.consume', 'read'],
    ['queue.purge', 'read'],
    ['queue.bind', 'write'],
    ['queue.delete', 'configure'],
  ] as const)('for %s', async ([method, right], { tenant }) => {
    const { user, raw } = await tenant.openWith(NO_RIGHTS);
    expect(await raw.refusal(method, { queue: 'missing', exchange: 'amq.direct' })).toEqual(
      tenant.refused(user, right, 'queue', 'missing'),
    );
  });

  test('for basic.publish', async ({ tenant }) => {
    const { user, raw } = await tenant.openWith(NO_RIGHTS);
    raw.publish({ exchange: 'missing' });
    expect(await raw.error()).toEqual(tenant.refused(user, 'write', 'exchange', 'missing'));
  });
});
