import { FieldTable } from '../../../../src/message/field-table.js';
import { EXCHANGES, nameFrom, QUEUES } from '../inputs/names.js';
import type { Random } from '../inputs/random.js';
import { anyEntry, anyValue, type Entry, encodeEntries, integer, TRUE, text } from '../inputs/tables.js';

export const ANY_EXCHANGE = [...EXCHANGES, ...EXCHANGES, 'amq.fanout', 'amq.topic', 'amq.headers'];

const numbers = (...values: number[]) => values.map(integer);
const texts = (...values: string[]) => values.map(text);

const TYPES = ['direct', 'fanout', 'topic', 'headers'];
/** Where dead letters and unroutable messages may go. */
const DIVERSIONS = texts('', ...ANY_EXCHANGE);
const ARGUMENTS = {
  queue: {
    'x-message-ttl': numbers(0, 1, 10, 315_360_000_000),
    'x-expires': numbers(5, 60_000, 315_360_000_000),
    'x-max-length': numbers(0, 1, 5, 2 ** 62),
    'x-max-length-bytes': numbers(0, 100, 100_000),
    'x-overflow': texts('drop-head', 'reject-publish', 'reject-publish-dlx'),
    'x-max-priority': numbers(0, 2, 255),
    'x-delivery-limit': numbers(-1, 0, 2),
    'x-consumer-timeout': numbers(1, 5, 60_000),
    'x-single-active-consumer': [TRUE],
  },
  exchange: { 'alternate-exchange': DIVERSIONS },
  binding: { 'x-match': texts('all', 'any', 'all-with-x', 'any-with-x'), a: numbers(0, 1) },
  consumer: { 'x-priority': numbers(-1, 1, 2 ** 62), 'x-consumer-timeout': numbers(1, 5, 60_000) },
};

export function anyArguments(random: Random, kind: keyof typeof ARGUMENTS): FieldTable {
  return tableOf(withOddities(random, validEntries(random, kind)));
}

/** Mostly under a name that no plan has, or it would lock the planned declaration out. */
export function anyQueue(random: Random) {
  return {
    ...validQueue(random, 'spare'),
    queue: nameFrom(random, ['', '', 'spare', 'spare', QUEUES[0]]),
    exclusive: random.oneIn(2),
    arguments: tableOf(withOddities(random, queueEntries(random, random.oneIn(8)))),
  };
}

export function anyExchange(random: Random) {
  return {
    ...validExchange(random, 'spare'),
    exchange: nameFrom(random, ['spare', 'spare', EXCHANGES[0]]),
    type: nameFrom(random, TYPES),
    internal: random.oneIn(4),
    arguments: anyArguments(random, 'exchange'),
  };
}

/** What the cases of a round agree on. Without it, nearly every declaration would be refused. */
export function anyPlan(random: Random) {
  return {
    queues: QUEUES.map((name) => validQueue(random, name)),
    exchanges: EXCHANGES.map((name) => validExchange(random, name)),
  };
}

export type Plan = ReturnType<typeof anyPlan>;

function validQueue(random: Random, queue: string) {
  const isQuorum = random.oneIn(5);
  return {
    queue,
    durable: isQuorum || random.oneIn(2),
    autoDelete: !isQuorum && random.oneIn(8),
    arguments: tableOf(queueEntries(random, isQuorum)),
  };
}

function validExchange(random: Random, exchange: string) {
  return {
    exchange,
    type: random.pick(TYPES),
    durable: random.oneIn(2),
    autoDelete: random.oneIn(6),
    arguments: tableOf(validEntries(random, 'exchange')),
  };
}

function queueEntries(random: Random, isQuorum: boolean): Entry[] {
  const entries = validEntries(random, 'queue');
  if (isQuorum) entries.push(['x-queue-type', text('quorum')]);
  if (!random.oneIn(5)) {
    entries.push(['x-dead-letter-exchange', random.pick(DIVERSIONS)]);
    if (random.oneIn(2)) entries.push(['x-dead-letter-routing-key', text(random.pick(QUEUES))]);
  }
  return entries;
}

function withOddities(random: Random, entries: Entry[]): Entry[] {
  const changed = entries.map(([name, value]): Entry => [name, random.oneIn(15) ? anyValue(random) : value]);
  return [...changed, ...random.some(1, () => anyEntry(random))];
}

function validEntries(random: Random, kind: keyof typeof ARGUMENTS): Entry[] {
  return Object.entries<Buffer[]>(ARGUMENTS[kind])
    .filter(() => random.oneIn(4))
    .map(([name, values]) => [name, random.pick(values)]);
}

function tableOf(entries: Entry[]): FieldTable {
  return FieldTable.decode(encodeEntries(entries));
}
