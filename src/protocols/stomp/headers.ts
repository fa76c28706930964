// Reads a frame's headers as values, and as the arguments of a queue or a consumer.

import { QUEUE_ARGUMENTS } from '../../arguments/queue-arguments.js';
import { preconditionFailed } from '../../base/errors.js';
import { FieldTable } from '../../message/field-table.js';
import { FieldValue } from '../../message/field-value.js';

export type HeaderMap = ReadonlyMap<string, string>;

const CONSUMER_ARGUMENTS =
  /^x-(priority|consumer-(group|timeout)|group-(mode|auto-delete)|stream-(offset|partition|filter|match-unfiltered))$/;

export function required(headers: HeaderMap, name: string): string {
  const value = headers.get(name);
  if (value === undefined) throw preconditionFailed(`the header '${name}' is missing`);
  return value;
}

export function flag(headers: HeaderMap, name: string): boolean | undefined {
  return headers.has(name) ? headers.get(name)?.toLowerCase() === 'true' : undefined;
}

export function wholeNumber(headers: HeaderMap, name: string, most: number): number | undefined {
  const text = headers.get(name);
  if (text === undefined) return undefined;
  if (/^\d+$/.test(text) && Number(text) <= most) return Number(text);
  throw preconditionFailed(`the header '${name}' must be a whole number up to ${most}`);
}

/** Leaves out a SEND's `x-deliver-after`, which is the message's, and a group consumer's retry arguments. */
export function queueArguments(headers: HeaderMap, isSend: boolean): FieldTable {
  const isForOther = (name: string) => (isSend ? name === 'x-deliver-after' : isOfGroup(headers, name));
  return tableOf(
    headers,
    (name) => QUEUE_ARGUMENTS.has(name) && !CONSUMER_ARGUMENTS.test(name) && !isForOther(name),
  );
}

export function consumerArguments(headers: HeaderMap): FieldTable {
  const table = tableOf(headers, (name) => CONSUMER_ARGUMENTS.test(name) || isOfGroup(headers, name));
  const [, kind, number] = /^(offset|timestamp)=(\d{1,15})$/.exec(headers.get('x-stream-offset') ?? '') ?? [];
  const filters = headers.get('x-stream-filter')?.split(',');
  const placed = kind
    ? table.with('x-stream-offset', FieldValue[kind === 'offset' ? 'long' : 'timestamp'](Number(number)))
    : table;
  return filters ? placed.with('x-stream-filter', FieldValue.array(filters.map(FieldValue.text))) : placed;
}

function isOfGroup(headers: HeaderMap, name: string): boolean {
  return headers.has('x-consumer-group') && QUEUE_ARGUMENTS.get(name)?.isRetry === true;
}

function tableOf(headers: HeaderMap, isWanted: (name: string) => boolean): FieldTable {
  const wanted = [...headers].filter(([name]) => isWanted(name));
  return new FieldTable(
    wanted.map(([name, text]) => ({
      name,
      value: isName(name) ? FieldValue.text(text) : typed(text),
    })),
  );
}

/** A name stays a text even if it looks like a number. */
function isName(argument: string): boolean {
  return argument === 'x-consumer-group' || QUEUE_ARGUMENTS.get(argument)?.parser.type === 'name';
}

function typed(text: string): FieldValue {
  if (/^-?\d{1,15}$/.test(text)) return FieldValue.long(Number(text));
  return text === 'true' || text === 'false' ? FieldValue.bool(text === 'true') : FieldValue.text(text);
}
