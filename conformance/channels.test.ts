import { describe, expect } from 'vitest';
import { channelError, connectionError, QUIET } from './support/errors.ts';
import { unique } from './support/names.ts';
import { RawChannel } from './support/raw-channel.ts';
import { test } from './support/test.ts';

describe('misuse closes the connection', () => {
  test('opening a channel twice', async ({ raw }) => {
    expect(await raw.refusal('channel.open')).toEqual(
      connectionError(504, "second 'channel.open' seen", 'channel.open'),
    );
  });

  test('a method on a channel that was never opened', async ({ raw }) => {
    expect(await new RawChannel(raw.connection, 5).refusal('basic.qos')).toEqual(
      connectionError(504, "expected 'channel.open'", 'basic.qos'),
    );
  });

  test('a method on a channel that has been closed', async ({ raw }) => {
    await raw.call('channel.close', { code: 200 });
    expect(await raw.refusal('basic.qos')).toEqual(
      connectionError(504, "expected 'channel.open'", 'basic.qos'),
    );
  });

  test.for(['channel.open', 'basic.qos'])('%s on channel 0', async (method, { raw }) => {
    expect(await raw.connection.control.refusal(method)).toEqual(connectionError(504));
  });
});

describe("after the broker's channel.close", () => {
  async function provokeClose(raw) {
    raw.send('queue.declare', { queue: unique('missing'), passive: true });
    await raw.expect('channel.close');
  }

  test('methods and content are discarded until close-ok', async ({ client, raw, names }) => {
    const [existing, ignored] = [await client.queue(), names.queue()];
    await provokeClose(raw);
    raw.send('queue.declare', { queue: ignored });
    raw.publish({ routingKey: existing }, 'discarded');
    raw.send('channel.close-ok');

    await raw.call('channel.open');
    raw.publish({ routingKey: existing }, 'marker');
    expect((await client.take(existing)).content.toString()).toBe('marker');
    expect(await client.exists('Queue', ignored)).toBe(false);
  });

  test('a crossing channel.close gets close-ok, and the number can be reopened', async ({ raw }) => {
    await provokeClose(raw);
    await raw.call('channel.close', { code: 200 });
    raw.send('channel.close-ok');
    await raw.call('channel.open');
    expect(await raw.roundTrip()).toMatchObject(QUIET);
  });

  test('other channels carry on', async ({ raw }) => {
    const other = await raw.connection.openChannel();
    await provokeClose(raw);
    expect(await other.roundTrip()).toMatchObject(QUIET);
  });
});

test('a reply text over 255 bytes is cut and ends in dots', async ({ raw }) => {
  const queue = 'q'.repeat(250);
  const cut = `NOT_FOUND - no queue '${queue}`.slice('NOT_FOUND - '.length, 252);
  expect(await raw.refusal('queue.declare', { queue, passive: true })).toEqual(
    channelError(404, `${cut}...`),
  );
});

test('methods with no-wait take effect and get no answer', async ({ raw, names }) => {
  const [queue, source, destination] = [names.queue(), names.exchange(), names.exchange()];
  const send = (method, fields) => raw.send(method, { ...fields, noWait: true });
  send('exchange.declare', { exchange: source, type: 'fanout' });
  send('exchange.declare', { exchange: destination, type: 'fanout' });
  send('exchange.bind', { source, destination });
  send('queue.declare', { queue });
  send('queue.bind', { queue, exchange: destination });
  send('queue.purge', { queue });
  send('basic.consume', { queue, consumerTag: 'tag', noAck: true });
  raw.publish({ exchange: source });
  expect(await raw.next()).toMatchObject({ method: 'basic.deliver', consumerTag: 'tag' });

  send('basic.cancel', { consumerTag: 'tag' });
  send('exchange.unbind', { source, destination });
  send('exchange.delete', { exchange: source });
  send('queue.delete', { queue });
  send('confirm.select', {});
  expect(await raw.refusal('queue.declare', { queue, passive: true })).toEqual(channelError(404));
});
