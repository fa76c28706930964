import { describe, expect } from 'vitest';
import { differs } from './support/broker.ts';
import { channelError, connectionError, theExchange } from './support/errors.ts';
import { test } from './support/test.ts';

describe('the amq. prefix', () => {
  test.for(['queue', 'exchange'])('is refused for a new %s', async (kind, { raw }) => {
    expect(await raw.refusal(`${kind}.declare`, { [kind]: 'amq.mine', type: 'direct' })).toEqual(
      channelError(403, `${kind} name 'amq.mine' contains reserved prefix 'amq.*'`, `${kind}.declare`),
    );
  });

  test.for([
    ['amq.direct', 'direct', false],
    ['amq.fanout', 'fanout', false],
    ['amq.topic', 'topic', false],
    ['amq.headers', 'headers', false],
    ['amq.match', 'headers', false],
    ['amq.rabbitmq.trace', 'topic', true],
  ])(
    '%s is there, and may be redeclared as a durable %s exchange',
    async ([exchange, type, internal], { raw }) => {
      expect(await raw.reply('exchange.declare', { exchange, type, internal, durable: true })).toMatchObject({
        method: 'exchange.declare-ok',
      });
    },
  );

  test('amq.direct cannot be redeclared differently', async ({ raw }) => {
    expect(
      await raw.refusal('exchange.declare', { exchange: 'amq.direct', type: 'topic', durable: true }),
    ).toEqual(channelError(406, `inequivalent arg 'type' for ${theExchange('amq.direct')}…`));
  });

  test('amq.direct cannot be deleted', async ({ raw }) => {
    expect(await raw.refusal('exchange.delete', { exchange: 'amq.direct' })).toEqual(
      channelError(403, `deletion of system ${theExchange('amq.direct')} not allowed`, 'exchange.delete'),
    );
  });
});

describe('the default exchange refuses', () => {
  test.for([
    ['exchange.declare', { type: 'direct', durable: true }],
    ['exchange.declare', { passive: true }],
    ['exchange.delete', {}],
    ['queue.bind', { routingKey: 'key' }],
    ['queue.unbind', { routingKey: 'key' }],
    ['exchange.bind', { source: '', destination: 'amq.direct' }],
    ['exchange.bind', { source: 'amq.direct', destination: '' }],
  ])('%s %j', async ([method, fields], { client, raw }) => {
    expect(await raw.refusal(method, { exchange: '', queue: await client.queue(), ...fields })).toEqual(
      channelError(403, 'operation not permitted on the default exchange', method),
    );
  });
});

function unknownType(detail: string) {
  const ofConnection = connectionError(503, detail, 'exchange.declare');
  return differs({
    leveret: ofConnection,
    rabbitmq3: ofConnection,
    rabbitmq4: channelError(406, detail, 'exchange.declare'),
  });
}

test('an unknown exchange type is refused', async ({ raw, names }) => {
  // RabbitMQ says "invalid" for a word that is already an Erlang atom, and "unknown" for any other.
  const detail = differs({ leveret: "unknown exchange type 'foo'", rabbitmq: "invalid exchange type 'foo'" });
  expect(await raw.refusal('exchange.declare', { exchange: names.exchange(), type: 'foo' })).toEqual(
    unknownType(detail),
  );
});

test('an exchange type that no broker has heard of is called unknown', async ({ raw, names }) => {
  expect(await raw.refusal('exchange.declare', { exchange: names.exchange(), type: 'x-unheard-of' })).toEqual(
    unknownType("unknown exchange type 'x-unheard-of'"),
  );
});
