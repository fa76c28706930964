import type { Clock } from '../base/clock.js';
import { parseAge } from './age.js';

/** Where reading starts: at a named place, an offset, or the first message from a time of the vhost's clock on. */
export type Start = 'first' | 'last' | 'next' | { offset: number } | { time: number };

const ZONED_TIME = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/;

export const START_FORMS =
  'first, last, next, an offset, an age such as 1h or a time such as 2027-01-31T12:00:00Z';

/** Gives nothing if the text has none of those forms. */
export function parseStart(text: string, clock: Clock): Start | undefined {
  if (text === 'first' || text === 'last' || text === 'next') return text;
  if (/^\d+$/.test(text)) return { offset: Number(text) };
  const time = ZONED_TIME.test(text)
    ? clock.fromWall(Date.parse(text))
    : clock.now() - (parseAge(text) ?? Number.NaN);
  return Number.isNaN(time) ? undefined : { time };
}
