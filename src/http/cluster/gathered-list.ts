// A list that is merged from all nodes, in two rounds. Each node first sends the sort keys of its rows up to
// the end of the page, and then the full rows of those that turn out to be on the page.
import { columnPicker, compare, type Listed, type ListQuery, pageOf, selected, sortKeyOf } from '../lists.js';
import type { ApiRequest, Gathering } from '../route.js';

/** The value of the sort column, and the key of the default order, which breaks ties. */
type Keys = [sorted: unknown, usual: string];

interface Rows {
  total: number;
  filtered: number;
  keys: Keys[];
}

export function gatheredList(items: (request: ApiRequest) => Listed[]): Gathering<Rows> {
  return {
    share(request) {
      const query = request.query as ListQuery;
      const all = items(request);
      const chosen = selected(all, query);
      const reachable = query.page === undefined ? chosen : chosen.slice(0, query.page * query.page_size);
      const keyOf = sortKeyOf(query);
      const keys = reachable.map((item): Keys => [plainKey(keyOf(item)), item.vhost ?? item.name]);
      return {
        value: { total: all.length, filtered: chosen.length, keys },
        detail: (indexes) =>
          indexes.map((index) => (chosen[index] as Listed).describe()).map(columnPicker(query)),
      };
    },

    async join({ shares, missing }, request) {
      const query = request.query as ListQuery;
      const direction = query.sort_reverse ? -1 : 1;
      // Rows with the same keys are of one vhost, so the stable sort leaves them in their node's order.
      const rows = shares
        .flatMap((share) => share.value.keys.map((keys, index) => ({ share, keys, index })))
        .sort((a, b) => direction * (compare(a.keys[0], b.keys[0]) || compare(a.keys[1], b.keys[1])));
      const count = (what: 'total' | 'filtered') => shares.reduce((sum, { value }) => sum + value[what], 0);
      const { wanted, wrap } = pageOf(rows, count('filtered'), count('total'), query);

      const described: object[] = [];
      await Promise.all(
        shares.map(async (share) => {
          const own = wanted.flatMap((row, place) => (row.share === share ? { ...row, place } : []));
          const details = own.length > 0 ? await share.detail(own.map(({ index }) => index)) : [];
          for (const [at, { place }] of own.entries()) described[place] = details[at] as object;
        }),
      );
      return wrap(described, missing.length > 0 ? { missing_vhosts: missing } : {});
    },
  };
}

/** Every object sorts as the lowest value, so null can be sent in its place. */
function plainKey(key: unknown): unknown {
  return typeof key === 'object' ? null : key;
}
