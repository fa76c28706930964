import type { DetailQuery } from '../lists.js';
import type { Window } from '../stats/stats.js';

/** The history that a query asks for, for each kind of figure. */
export function windowOf(query: DetailQuery, kind: 'msg_rates' | 'lengths' | 'data_rates'): Window {
  return { age: query[`${kind}_age`], step: query[`${kind}_incr`] };
}
