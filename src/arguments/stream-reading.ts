// What a consumer's arguments ask of a stream.
import type { Clock } from '../base/clock.js';
import { preconditionFailed } from '../base/errors.js';
import { ArgumentReader } from '../message/argument-reader.js';
import type { Content } from '../message/content.js';
import type { FieldTable } from '../message/field-table.js';
import type { FieldValue } from '../message/field-value.js';
import { headerKey, keyOfText } from '../message/keys.js';
import { Literal } from '../message/literal.js';
import { meaningOf, RETRY_ARGUMENTS, readArguments } from './queue-arguments.js';
import { retryPlanOf } from './retry-plan.js';
import { parseStart, START_FORMS, type Start } from './stream-start.js';

const FILTER_VALUE = Literal.short('x-stream-filter-value');

const ONLY_FOR_STREAMS = ['x-stream-offset', 'x-stream-partition', 'x-consumer-group', 'x-group-mode'];
const ONLY_FOR_GROUPS = ['x-group-mode', 'x-group-auto-delete', ...RETRY_ARGUMENTS];

export type StreamReading = Readonly<ReturnType<typeof parseReading>>;

/** For a consumer of a queue that is no stream. */
export function refuseReading(table: FieldTable, subject: string): void {
  const name = ONLY_FOR_STREAMS.find((each) => table.get(each));
  if (name) new ArgumentReader(table, subject).refuse(name, 'only streams take it');
}

export function parseReading(table: FieldTable, subject: string, partitions: number, clock: Clock) {
  const args = new ArgumentReader(table, subject);
  const group = args.name('x-consumer-group');
  const partition = args.count('x-stream-partition');
  const mode = args.choice('x-group-mode', ['ordered', 'shared']);
  const retryPlan = retryPlanOf(readArguments(args, RETRY_ARGUMENTS));
  if (group === '') args.refuse('x-consumer-group', 'it is empty');
  if (partition !== undefined && group) args.refuse('x-stream-partition', 'a group is given its partitions');
  if (partition !== undefined && partition >= partitions)
    args.refuse('x-stream-partition', `the stream has the partitions 0 to ${partitions - 1}`);
  const needsGroup = ONLY_FOR_GROUPS.find((name) => table.get(name));
  if (!group && needsGroup) args.refuse(needsGroup, 'it needs x-consumer-group');

  const offset = table.get('x-stream-offset');
  const start: Start | undefined = offset ? startOf(offset, clock) : 'next';
  return {
    arguments: table,
    start: start ?? args.refuse('x-stream-offset', `'${`${offset}`.slice(0, 40)}' is not ${START_FORMS}`),
    group,
    /** For a consumer outside any group: the one partition that it reads. */
    partition,
    isShared: mode === 'shared',
    /** The group is deleted when its last member leaves. */
    deletesGroup: args.flag('x-group-auto-delete') ?? false,
    filter: readFilter(table, args),
    retryPlan,
  };
}

/** All the members of a group have to ask for the same mode, filter and retries. */
export function assertSameTerms(joining: StreamReading, current: StreamReading): void {
  const theirs = termsOf(current);
  for (const [name, value] of Object.entries(termsOf(joining))) {
    if (value === theirs[name]) continue;
    throw preconditionFailed(
      `inequivalent arg '${name}' for group '${joining.group}': received '${value}' but its members have '${theirs[name]}'`,
    );
  }
}

function termsOf({ arguments: table, isShared, deletesGroup }: StreamReading): Record<string, string> {
  const filter = table.get('x-stream-filter');
  return {
    'x-group-mode': isShared ? 'shared' : 'ordered',
    'x-group-auto-delete': String(deletesGroup),
    'x-stream-filter': [...new Set(filter && (filter.asArray() ?? [filter]).map(String))].sort().join(', '),
    'x-stream-match-unfiltered': String(table.get('x-stream-match-unfiltered') ?? false),
    ...Object.fromEntries(RETRY_ARGUMENTS.map((name) => [name, meaningOf(name, table.get(name)) ?? ''])),
  };
}

function startOf(value: FieldValue, clock: Clock): Start | undefined {
  if (value.tag === 'T') return { time: clock.fromWall(Number(value.bytes.readBigUInt64BE(1)) * 1000) };
  const offset = value.asInteger();
  return offset === undefined ? parseStart(value.asText() ?? '', clock) : { offset };
}

function readFilter(table: FieldTable, args: ArgumentReader) {
  const matchesUnfiltered = args.flag('x-stream-match-unfiltered') ?? false;
  const given = table.get('x-stream-filter');
  if (!given) return undefined;
  const refuse = () => args.refuse('x-stream-filter', 'it must be a text, or an array of texts');
  const wanted = new Set((given.asArray() ?? [given]).map((item) => keyOfText(item.asText() || refuse())));
  if (wanted.size === 0) refuse();
  return (content: Content): boolean => {
    const value = headerKey(content, FILTER_VALUE);
    return value === undefined ? matchesUnfiltered : wanted.has(value);
  };
}
