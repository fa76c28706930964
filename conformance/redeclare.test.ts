import { describe, expect } from 'vitest';
import { channelError, theExchange, theQueue } from './support/errors.ts';
import { field } from './support/tables.ts';
import { test } from './support/test.ts';

const inequivalent = (method, subject, arg, detail) =>
  channelError(406, `inequivalent arg '${arg}' for ${subject}: ${detail}`, method);

describe('redeclaring a queue', () => {
  test('in the same way keeps it and its messages', async ({ client, raw }) => {
    const args = { 'x-max-length': 10 };
    const queue = await client.queueWith(['kept'], args);
    expect(await raw.call('queue.declare', { queue, arguments: args })).toMatchObject({
      queue,
      messageCount: 1,
    });
  });

  test.for([
    ['durable', {}, { durable: true }, "received 'true' but current is 'false'"],
    ['durable', { durable: true }, {}, "received 'false' but current is 'true'"],
    ['auto_delete', {}, { autoDelete: true }, "received 'true' but current is 'false'"],
  ])(
    'with another %s flag (%j, then %j) is refused',
    async ([arg, first, second, detail], { raw, names }) => {
      const queue = names.queue();
      await raw.call('queue.declare', { queue, ...first });
      expect(await raw.refusal('queue.declare', { queue, ...second })).toEqual(
        inequivalent('queue.declare', theQueue(queue), arg, detail),
      );
    },
  );

  test.for([
    ['x-message-ttl', 1000, 2000, "received '2000' but current is '1000'"],
    ['x-expires', 600_000, 700_000, "received '700000' but current is '600000'"],
    ['x-max-length', 1, 2, "received '2' but current is '1'"],
    ['x-max-length-bytes', 1, 2, "received '2' but current is '1'"],
    ['x-max-priority', 1, 2, "received '2' but current is '1'"],
    ['x-overflow', 'drop-head', 'reject-publish', "received 'reject-publish' but current is 'drop-head'"],
    ['x-dead-letter-exchange', 'c', 'd', "received 'd' but current is 'c'"],
    ['x-single-active-consumer', true, false, "received 'false' but current is 'true'"],
    [
      'x-dead-letter-exchange',
      undefined,
      'd',
      "received the value 'd' of type 'longstr' but current is none",
    ],
    [
      'x-single-active-consumer',
      undefined,
      true,
      "received the value 'true' of type 'bool' but current is none",
    ],
  ])('with another %s (%j, then %j) is refused', async ([arg, first, second, detail], { raw, names }) => {
    const queue = names.queue();
    await raw.call('queue.declare', { queue, arguments: first === undefined ? {} : { [arg]: first } });
    expect(await raw.refusal('queue.declare', { queue, arguments: { [arg]: second } })).toEqual(
      inequivalent('queue.declare', theQueue(queue), arg, detail),
    );
  });

  test.for([
    ['byte', 'b'],
    ['unsignedbyte', 'B'],
    ['short', 's'],
    ['unsignedshort', 'u'],
    ['signedint', 'I'],
    ['unsignedint', 'i'],
    ['long', 'l'],
  ])('without an argument names its type, %s', async ([type, tag], { raw, names }) => {
    const queue = names.queue();
    await raw.call('queue.declare', { queue, arguments: { 'x-message-ttl': field(tag, 100) } });
    const detail = `received none but current is the value '100' of type '${type}'`;
    expect(await raw.refusal('queue.declare', { queue })).toEqual(
      inequivalent('queue.declare', theQueue(queue), 'x-message-ttl', detail),
    );
  });

  test.for([
    ['other unknown arguments', { 'x-custom': 1, mine: 'a' }, { 'x-custom': 2 }],
    ['another integer width', { 'x-message-ttl': field('s', 1000) }, { 'x-message-ttl': field('l', 1000) }],
    ['the classic type added', {}, { 'x-queue-type': 'classic' }],
    ['the classic type left out', { 'x-queue-type': 'classic' }, {}],
  ])('with %s succeeds', async ([, first, second], { raw, names }) => {
    const queue = names.queue();
    await raw.call('queue.declare', { queue, arguments: first });
    expect(await raw.call('queue.declare', { queue, arguments: second })).toMatchObject({ queue });
  });
});

describe('redeclaring an exchange', () => {
  test.for([
    ['type', { type: 'fanout' }, "received 'fanout' but current is 'direct'"],
    ['durable', { durable: true }, "received 'true' but current is 'false'"],
    ['auto_delete', { autoDelete: true }, "received 'true' but current is 'false'"],
    ['internal', { internal: true }, "received 'true' but current is 'false'"],
    [
      'alternate-exchange',
      { arguments: { 'alternate-exchange': 'd' } },
      "received the value 'd' of type 'longstr' but current is none",
    ],
  ])('with another %s is refused', async ([arg, change, detail], { client, raw }) => {
    const exchange = await client.exchange('direct');
    expect(await raw.refusal('exchange.declare', { exchange, type: 'direct', ...change })).toEqual(
      inequivalent('exchange.declare', theExchange(exchange), arg, detail),
    );
  });

  test('with other unknown arguments keeps it and its bindings', async ({ client, raw }) => {
    const exchange = await client.exchange('fanout', { arguments: { 'x-custom': 1 } });
    const queue = await client.boundQueue(exchange);
    await raw.call('exchange.declare', { exchange, type: 'fanout', arguments: { 'x-custom': 2 } });
    await client.publish(exchange, '', 'routed');
    expect(await client.drain(queue)).toEqual(['routed']);
  });
});

test('a passive declare ignores type, flags and arguments', async ({ client, raw }) => {
  const [queue, exchange] = [await client.queue(), await client.exchange('direct')];
  const other = { passive: true, durable: true, autoDelete: true, arguments: { 'x-message-ttl': 5 } };
  expect(await raw.call('queue.declare', { queue, exclusive: true, ...other })).toMatchObject({ queue });
  expect(
    await raw.reply('exchange.declare', { exchange, type: 'foo', internal: true, ...other }),
  ).toMatchObject({
    method: 'exchange.declare-ok',
  });
});
