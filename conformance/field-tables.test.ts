import { describe, expect } from 'vitest';
import { broker, differs } from './support/broker.ts';
import { long, short, shortstr } from './support/bytes.ts';
import { connectionError } from './support/errors.ts';
import { encodeProperties } from './support/properties.ts';
import { field } from './support/tables.ts';
import { test } from './support/test.ts';

const EVERY_TYPE = [
  field('t', true),
  field('b', -128),
  field('B', 255),
  field('s', -32768),
  field('u', 65535),
  field('I', -(2 ** 31)),
  field('i', 2 ** 32 - 1),
  field('l', -(2n ** 63n)),
  field('L', 2n ** 40n),
  field('f', 1.5),
  field('d', Math.PI),
  field('D', { scale: 2, digits: 12345 }),
  field('S', 'snow ☃'),
  field('x', Buffer.of(0, 255, 206)),
  field('A', [1, 'two', [null], { four: true }]),
  field('T', 1_700_000_000),
  field('F', { inner: { deeper: field('s', 7) } }),
  field('V'),
];

describe('field types', () => {
  // The binding matches only if the broker reads the right number of bytes for the value before `z`.
  test.for(EVERY_TYPE)('tag $tag is understood', async (value, { client, raw }) => {
    const exchange = await client.exchange('headers');
    const queue = await client.boundQueue(exchange, '', { z: 'found' });
    const properties = encodeProperties({ headers: { value, z: 'found' } });
    await raw.call('basic.consume', { queue, noAck: true });
    raw.publish({ exchange, mandatory: true }, 'body', properties);
    const signed = value.tag === 'L' ? field('l', value.value) : value;
    const rewritten = encodeProperties({ headers: { value: signed, z: 'found' } });
    expect((await raw.expect('basic.deliver')).rawProperties).toEqual(
      differs({ leveret: properties, rabbitmq3: properties, rabbitmq4: rewritten }),
    );
  });

  test('all of them are accepted in method arguments', async ({ raw, names }) => {
    const queue = names.queue();
    const args = EVERY_TYPE.map((value) => [`custom-${value.tag}`, value]);
    expect(await raw.call('queue.declare', { queue, arguments: args })).toMatchObject({ queue });
  });
});

describe('malformed properties close the connection', () => {
  const withHeaders = (headers) => encodeProperties({ headers });

  test.for([
    ['tag U', withHeaders({ key: field('U', short(1)) })],
    ['an unknown tag', withHeaders({ key: field('?') })],
    ['an unknown tag in a nested table', withHeaders({ outer: { key: field('?') } })],
    [
      'a string longer than its table',
      withHeaders(Buffer.concat([shortstr('key'), Buffer.from('S'), long(99)])),
    ],
    ['a table longer than the frame', Buffer.concat([short(0x2000), long(99)])],
    ['a flag without its value', short(0x8000)],
  ])('%s', async ([, properties], { client, raw }) => {
    raw.publish({ routingKey: await client.queue() }, 'body', properties);
    expect(await raw.error()).toEqual(connectionError(differs({ leveret: 502, rabbitmq: 541 })));
  });
});

describe('properties come out byte for byte', () => {
  const NOT_IN_KEY_ORDER = [
    'unsorted keys',
    'duplicate keys',
    'integer widths',
    'keys that are special in JavaScript',
  ];
  const everyProperty = {
    contentType: 'text/plain',
    contentEncoding: 'identity',
    headers: { key: 'value' },
    deliveryMode: 2,
    priority: 200,
    correlationId: 'correlation',
    replyTo: 'somewhere',
    expiration: '600000',
    messageId: 'id',
    timestamp: 1_700_000_000,
    type: 'type',
    userId: broker.user,
    appId: 'app',
    clusterId: 'cluster',
  };

  test.for([
    ['none at all', {}],
    ['every property', everyProperty],
    ['empty strings and an empty table', { contentType: '', headers: {}, messageId: '' }],
    ['unsorted keys', { headers: { z: 1, a: 2, m: 3 } }],
    ['duplicate keys', { headers: ['first', 'second'].map((value) => ['key', value]) }],
    ['integer widths', { headers: [...'bBsuIil'].map((tag) => [tag, field(tag, 1)]) }],
    ['the 64-bit range', { headers: { max: field('l', 2n ** 63n - 1n), min: field('l', -(2n ** 63n)) } }],
    ['invalid UTF-8', { headers: { text: field('S', Buffer.of(0xff, 0xfe, 0xc3)) } }],
    ['any timestamp', { timestamp: 2n ** 64n - 1n, headers: { time: field('T', 2n ** 64n - 1n) } }],
    [
      'keys that are special in JavaScript',
      { headers: ['__proto__', 'constructor', ''].map((key) => [key, {}]) },
    ],
  ])('%s', async ([title, values], { client, raw, skip }) => {
    const rewritten = differs({ leveret: [], rabbitmq3: [], rabbitmq4: NOT_IN_KEY_ORDER });
    skip(rewritten.includes(title), 'RabbitMQ 4 sorts the headers, and keeps one of each name');
    const queue = await client.queue({}, { durable: true });
    const properties = encodeProperties(values);
    await raw.call('basic.consume', { queue });
    raw.publish({ routingKey: queue }, 'body', properties);
    expect((await raw.expect('basic.deliver')).rawProperties).toEqual(properties);

    raw.send('basic.reject', { deliveryTag: 1, requeue: true });
    expect((await raw.expect('basic.deliver')).rawProperties).toEqual(properties);
  });
});
