// What a client does on an open channel. Each step is well formed, though the broker may well refuse it.
import { body, type Frame, header, method } from '../inputs/frames.js';
import { EXCHANGES, KEYS, nameFrom, QUEUES, REPLY_TO } from '../inputs/names.js';
import { anyProperties } from '../inputs/properties.js';
import type { Random } from '../inputs/random.js';
import { anyHeaders, encodeEntries, text } from '../inputs/tables.js';
import { ANY_EXCHANGE, anyArguments, anyExchange, anyQueue, type Plan } from './declarations.js';

/** What a client believes about one of its channels. */
export interface ChannelView {
  number: number;
  unsettled: number[];
  isTransactional: boolean;
}

export function anyStep(random: Random, plan: Plan, view: ChannelView, frameMax: number): Frame[] {
  const { number } = view;
  const call = (name: string, fields = {}) => method(number, name, { noWait: random.oneIn(4), ...fields });
  const queue = nameFrom(random, QUEUES);
  const bound = () => ({ routingKey: nameFrom(random, KEYS), arguments: anyArguments(random, 'binding') });
  const exchange = () => nameFrom(random, ANY_EXCHANGE);
  const rarely = () => random.oneIn(8);

  if (view.unsettled.length > 0 && random.oneIn(2)) return [anySettlement(random, view)];
  if (view.isTransactional && random.oneIn(4)) return [call(rarely() ? 'tx.rollback' : 'tx.commit')];
  const choice = random.below(100);
  if (choice < 38) return anyPublish(random, number, frameMax);
  if (choice < 46) return [call('queue.declare', random.pick(plan.queues))];
  if (choice < 49) return [call('queue.declare', { ...anyQueue(random), passive: rarely() })];
  if (choice < 53) return [call('exchange.declare', random.pick(plan.exchanges))];
  if (choice < 54) return [call('exchange.declare', { ...anyExchange(random), passive: rarely() })];
  if (choice < 61)
    return [call(rarely() ? 'queue.unbind' : 'queue.bind', { queue, exchange: exchange(), ...bound() })];
  if (choice < 63) {
    const ends = { source: exchange(), destination: exchange() };
    return [call(rarely() ? 'exchange.unbind' : 'exchange.bind', { ...ends, ...bound() })];
  }
  if (choice < 73) {
    const consumerTag = nameFrom(random, ['', '', '', '', 'c0', 'c1']);
    const options = {
      noAck: random.oneIn(4),
      exclusive: rarely(),
      arguments: anyArguments(random, 'consumer'),
    };
    return [
      call('basic.consume', {
        consumerTag,
        ...(rarely() ? { queue: REPLY_TO, noAck: true } : { queue, ...options }),
      }),
    ];
  }
  if (choice < 79) return [call('basic.get', { queue, noAck: random.oneIn(4) })];
  if (choice < 81) return [call('basic.cancel', { consumerTag: nameFrom(random, ['c0', 'c1']) })];
  if (choice < 84)
    return [call('basic.qos', { prefetchCount: random.pick([0, 1, 2, 65_535]), global: rarely() })];
  if (choice < 86)
    return [call(random.pick(['basic.recover', 'basic.recover-async']), { requeue: !rarely() })];
  if (choice < 89) return [call('confirm.select')];
  if (choice < 93) {
    view.isTransactional = true;
    return [call('tx.select')];
  }
  if (choice < 94) return [call('queue.purge', { queue })];
  if (choice < 95) return [call('queue.delete', { queue, ifUnused: rarely(), ifEmpty: rarely() })];
  if (choice < 96)
    return [call('exchange.delete', { exchange: nameFrom(random, EXCHANGES), ifUnused: rarely() })];
  if (choice < 97) return [anySettlement(random, view)];
  if (choice < 98)
    return [call(random.pick(['tx.commit', 'channel.flow', 'access.request']), { active: true })];
  // The broker may be closing the channel at the same moment.
  return [call('channel.close'), call('channel.open')];
}

function anySettlement(random: Random, { number, unsettled }: ChannelView): Frame {
  const multiple = random.oneIn(3);
  const index = random.below(unsettled.length);
  const known = (multiple ? unsettled.splice(0, index + 1) : unsettled.splice(index, 1)).at(-1);
  return method(number, random.pick(['basic.ack', 'basic.nack', 'basic.nack', 'basic.reject']), {
    deliveryTag: known === undefined || random.oneIn(30) ? random.pick([0, 1, 2 ** 32, 2 ** 63]) : known,
    multiple,
    requeue: random.oneIn(3),
  });
}

function anyPublish(random: Random, channel: number, frameMax: number): Frame[] {
  const address = random.oneIn(2)
    ? { routingKey: nameFrom(random, QUEUES) }
    : { exchange: nameFrom(random, ANY_EXCHANGE), routingKey: nameFrom(random, KEYS) };
  // The larger sizes pass a frame and a storage block.
  const content = random.bytes(
    random.pick(random.oneIn(40) ? [4089, 16_384, 65_536, 140_000] : [0, 1, 30, 300]),
  );
  let headers = random.oneIn(2) ? anyHeaders(random) : undefined;
  // Nearly a whole frame, which x-death then outgrows.
  if (random.oneIn(200)) headers = encodeEntries([['a', text(Buffer.alloc(frameMax - 100))]]);
  const frames = [
    method(channel, 'basic.publish', {
      ...address,
      mandatory: random.oneIn(3),
      immediate: random.oneIn(300),
    }),
    header(channel, content.length, anyProperties(random, headers)),
  ];
  for (let at = 0; at < content.length; ) {
    const end = at + (random.oneIn(4) ? random.below(40) : frameMax - 8);
    frames.push(body(channel, content.subarray(at, end)));
    at = end;
  }
  return frames;
}
