import { connect } from 'node:net';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BrokerError } from '../../../src/base/errors.js';
import { INCOMPLETE, PacketParser } from '../../../src/protocols/common/packet-transport.js';
import { afterHeartbeats, FrameReader } from '../../../src/protocols/stomp/frame-reader.js';
import { testBroker, until } from '../../support/broker.js';
import { apiAs } from '../../support/http.js';
import { captureLog } from '../../support/log.js';
import { stompClient } from '../../support/stomp.js';

const numRuns = Number(process.env.FUZZ_RUNS ?? 1000);
const cuts = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });

/** The frames of these bytes when they come in reads of these sizes, and then any refusal. */
function framesOf(bytes, sizes) {
  const reader = Object.assign(new FrameReader(200), { version: '1.2' });
  const found = [];
  const parser = new PacketParser((chunk, start, end) => {
    const first = afterHeartbeats(chunk, start, end);
    if (first > start) return first;
    const frame = reader.read(chunk, start, end);
    if (!frame) return INCOMPLETE;
    found.push([
      frame.command,
      [...frame.headers],
      chunk.bytes.toString('hex', frame.bodyStart, frame.bodyEnd),
    ]);
    return frame.bodyEnd + 1;
  });
  try {
    for (let at = 0, turn = 0; at < bytes.length; turn++) {
      const size = sizes[turn % sizes.length];
      parser.push(bytes.subarray(at, at + size));
      at += size;
    }
  } catch (error) {
    if (!(error instanceof BrokerError)) throw error;
    found.push(error.message);
  }
  return found;
}

test('sound frames are read back whole, however they are cut', () => {
  const text = fc.string({ unit: fc.constantFrom('a', ':', '\n', '\r', '\\', ' ', 'ß', '😀') });
  const escaped = (value) =>
    value.replaceAll('\\', '\\\\').replaceAll('\n', '\\n').replaceAll('\r', '\\r').replaceAll(':', '\\c');
  const frame = fc.record({
    headers: fc.uniqueArray(fc.tuple(text.filter(Boolean), text), { selector: ([name]) => name }),
    body: fc.uint8Array({ maxLength: 200 }).map(Buffer.from),
    eol: fc.constantFrom('\n', '\r\n'),
    beats: fc.nat(2),
  });
  const property = fc.property(fc.array(frame), cuts, (frames, sizes) => {
    const all = frames.map((each) => ({
      ...each,
      headers: each.body.includes(0)
        ? [...each.headers, ['content-length', `${each.body.length}`]]
        : each.headers,
    }));
    const bytes = all.flatMap(({ headers, body, eol, beats }) => {
      const lines = ['SEND', ...headers.map((pair) => pair.map(escaped).join(':')), '', ''];
      return [Buffer.from(eol.repeat(beats) + lines.join(eol)), body, Buffer.of(0)];
    });
    expect(framesOf(Buffer.concat(bytes), sizes)).toEqual(
      all.map(({ headers, body }) => ['SEND', headers, body.toString('hex')]),
    );
  });
  fc.assert(property, { seed: 1, numRuns });
});

test('any bytes give the same frames or the same refusal, however they are cut', () => {
  const piece = fc.constantFrom(
    'SEND\n',
    '\n',
    '\n\n',
    '\r',
    '\0',
    ':',
    'a:b\n',
    '\\',
    '\\n',
    'content-length:',
    '2',
    '\xff',
    'x'.repeat(90),
  );
  const property = fc.property(fc.array(piece, { size: 'medium' }), cuts, (pieces, sizes) => {
    const bytes = Buffer.from(pieces.join(''), 'latin1');
    expect(framesOf(bytes, sizes)).toEqual(framesOf(bytes, [bytes.length]));
  });
  fc.assert(property, { seed: 1, numRuns: numRuns * 5 });
});

test('any conversation causes no internal error, and leaves nothing unacked or connected', async () => {
  const { logger, log: errors } = captureLog('error');
  const broker = await testBroker({
    stompPort: 0,
    logger,
  });
  const bystander = await stompClient(broker);
  const one = (...values) => fc.constantFrom(...values);
  const destination = one('/queue/a', '/topic/#', '/topic/a', '/exchange/amq.fanout', '/amq/queue/a', 'a');
  const odd = fc.dictionary(
    one(
      'receipt',
      'transaction',
      'durable',
      'exclusive',
      'auto-delete',
      'x-queue-name',
      'x-queue-type',
      'x-max-length',
      'x-stream-offset',
      'expiration',
      'priority',
      'reply-to',
      'prefetch-count',
      'CC',
      'x-deliver-after',
      'user-id',
    ),
    one('1', '1', '1', 'true', '', '-1', '/temp-queue/r', 'stream', 'ß'.repeat(200)),
    { maxKeys: 2 },
  );
  const frame = fc.tuple(
    one('SEND', 'SEND', 'SEND', 'SUBSCRIBE', 'SUBSCRIBE', 'UNSUBSCRIBE', 'BEGIN', 'COMMIT', 'ABORT'),
    fc.record({ destination, id: one('1', '2', '3'), ack: one('auto', 'client') }),
    odd,
  );
  const property = fc.asyncProperty(fc.array(frame), async (frames) => {
    const texts = frames.map(([command, usual, others]) => {
      const headers = {
        ...usual,
        ...(/BEGIN|COMMIT|ABORT/.test(command) && { transaction: '1' }),
        ...others,
      };
      return [command, ...Object.entries(headers).map((pair) => pair.join(':')), '', 'x\0'].join('\n');
    });
    const socket = connect(broker.ports.stomp, '127.0.0.1').on('error', () => {});
    await new Promise((resolve) =>
      socket
        .end(['CONNECT\naccept-version:1.2\n\n\0', ...texts].join(''))
        .resume()
        .on('close', resolve),
    );
    expect(errors).toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns });
  await bystander.call('SEND', { destination: '/topic/still' });
  await until(async () => (await apiAs(broker).get('overview')).object_totals.connections === 1);
  expect(await apiAs(broker).get('overview')).toMatchObject({
    object_totals: { consumers: 0, channels: 1 },
    queue_totals: { messages_unacknowledged: 0 },
  });
});
