import { describe, expect } from 'vitest';
import { broker, differs } from './support/broker.ts';
import { connectionError, HUNG_UP, QUIET } from './support/errors.ts';
import { PROTOCOL_HEADER } from './support/frames.ts';
import { test } from './support/test.ts';

describe('protocol header', () => {
  test.for([
    ['0-0-9-1', 'AMQP\x00\x00\x09\x01'],
    ['1-1-0-9, from older py-amqp,', 'AMQP\x01\x01\x00\x09'],
  ])('%s opens a working connection', async ([, header], { openRaw }) => {
    const raw = await openRaw({ header: Buffer.from(header) });
    expect(await raw.roundTrip()).toMatchObject(QUIET);
  });

  test('may arrive in pieces', async ({ dial }) => {
    const connection = dial();
    await connection.trickle(PROTOCOL_HEADER);
    expect(await connection.next()).toMatchObject({ method: 'connection.start' });
  });

  test.for([
    ['an unknown version', 'AMQP\x00\x00\x07\x07'],
    ['another protocol', 'GET / HTTP/1.1\r\n\r\n'],
  ])('%s is answered with the supported header and a hang-up', async ([, header], { dial }) => {
    const connection = dial();
    connection.write(Buffer.from(header));
    expect(await connection.next()).toEqual(HUNG_UP);
    const amqp10 = Buffer.from('AMQP\x03\x01\x00\x00');
    expect(connection.firstBytes).toEqual(
      differs({ leveret: PROTOCOL_HEADER, rabbitmq3: PROTOCOL_HEADER, rabbitmq4: amqp10 }),
    );
  });
});

describe('connection.start', () => {
  test('offers version 0-9, PLAIN, AMQPLAIN and en_US', async ({ dial }) => {
    const start = await dial().start();
    expect(start).toMatchObject({ major: 0, minor: 9, locales: 'en_US' });
    expect(start.mechanisms.split(' ').sort()).toEqual([
      'AMQPLAIN',
      ...differs({ leveret: [], rabbitmq3: [], rabbitmq4: ['ANONYMOUS'] }),
      'PLAIN',
    ]);
  });

  test('describes the server', async ({ dial }) => {
    expect((await dial().start()).properties).toMatchObject({
      product: differs({ leveret: 'Leveret', rabbitmq: 'RabbitMQ' }),
      version: expect.stringMatching(/^\d+\.\d+\.\d+/),
      platform: expect.any(String),
      cluster_name: expect.any(String),
      copyright: expect.any(String),
      information: expect.any(String),
    });
  });

  test('announces the extensions that clients look for', async ({ dial }) => {
    expect((await dial().start()).properties.capabilities).toMatchObject({
      publisher_confirms: true,
      exchange_exchange_bindings: true,
      'basic.nack': true,
      consumer_cancel_notify: true,
      'connection.blocked': true,
      consumer_priorities: true,
      authentication_failure_close: true,
      per_consumer_qos: true,
      direct_reply_to: true,
    });
  });
});

describe('connection.open', () => {
  test.for(['no-such-vhost', ''])('refuses the unknown vhost %j', async (vhost, { dial }) => {
    const connection = dial();
    await connection.sendOpen({ vhost });
    expect(await connection.control.error()).toEqual(
      connectionError(530, `vhost ${vhost} not found`, 'connection.open'),
    );
  });

  test('accepts a known vhost', async ({ dial }) => {
    const connection = dial();
    await connection.sendOpen({ vhost: broker.vhost });
    expect(await connection.next()).toMatchObject({ method: 'connection.open-ok' });
  });
});

test('connection.close is answered with close-ok', async ({ raw }) => {
  const reply = await raw.connection.control.reply('connection.close', { code: 200 });
  expect(reply).toMatchObject({ method: 'connection.close-ok' });
});
