// The headers with which a publisher asks for a later delivery.
import type { Chunk } from '../base/chunk.js';
import { preconditionFailed } from '../base/errors.js';
import type { Content } from './content.js';
import { Literal } from './literal.js';
import { ABSENT, hasTag, numberAt, Tag, textAt, valueAt } from './raw-fields.js';

/** A hundred years. */
export const MAX_DELAY = 3_153_600_000_000;

const DELIVER_AT = Literal.short('x-deliver-at');
const DELIVER_AFTER = Literal.short('x-deliver-after');
export const X_DELAY = Literal.short('x-delay');

export function isDelayHeader(chunk: Chunk, at: number, nameLength: number): boolean {
  if (nameLength === DELIVER_AT.size - 1) return DELIVER_AT.isAt(chunk, at);
  return nameLength === DELIVER_AFTER.size - 1 && DELIVER_AFTER.isAt(chunk, at);
}

/**
 * Reads `x-deliver-at` and `x-deliver-after`, each zero if absent. Throws if either is not a valid time.
 * @param wallTime the current time, given at a publish so that a time too far ahead is refused
 */
export function requestedDelay(
  content: Content,
  wallTime = Number.POSITIVE_INFINITY,
): { at: number; after: number } {
  return {
    at: milliseconds(content, DELIVER_AT, 0, wallTime + MAX_DELAY),
    after: milliseconds(content, DELIVER_AFTER, 0, MAX_DELAY),
  };
}

/** Reads `x-delay`, which a delayed exchange negates after the wait. Throws if it is not a valid delay. */
export function exchangeDelay(content: Content): number {
  return milliseconds(content, X_DELAY, Number.NEGATIVE_INFINITY, MAX_DELAY);
}

/** Zero if the header is not there. Digits are taken too, since some clients send all headers as text. */
function milliseconds(content: Content, name: Literal, least: number, most: number): number {
  const { chunk } = content;
  const at = content.findHeader(name);
  if (at === ABSENT || hasTag(chunk, at, Tag.void)) return 0;
  const text = textAt(chunk, at);
  const isTimestamp = hasTag(chunk, at, Tag.timestamp);
  let value = text === undefined ? numberAt(chunk, at) : Number(/^-?\d+(\.\d+)?$/.exec(text)?.[0]);
  if (isTimestamp) value = name === DELIVER_AT ? value * 1000 : Number.NaN;
  if (value >= least && value <= most) return Math.ceil(value);

  const shown = `'${valueAt(chunk, at).toString().slice(0, 40)}'`;
  let problem = 'is not a number of milliseconds';
  if (value < least) problem = 'is negative';
  if (value > most) problem = `is over 100 years ahead${isTimestamp ? '; a timestamp is in seconds' : ''}`;
  throw preconditionFailed(`invalid header '${name.shortTextAt(0)}': ${shown} ${problem}`);
}
