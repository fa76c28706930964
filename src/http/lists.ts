// Filtering, sorting, paging and choosing columns, as every list of RabbitMQ's API does.
import { z } from 'zod';
import { preconditionFailed } from '../base/errors.js';
import { compilePattern } from '../base/pattern.js';
import { flag } from '../definitions/shapes.js';

const LARGEST_PAGE = 500;
const MOST_COLUMNS = 200;
const DEEPEST_COLUMN = 16;
const LARGEST_FILTER = 1024;
/** A regular expression may take about a tenth of a second, plus a plain filter's cost for each name. */
const FILTER_STEPS = 1_000_000;
const FILTER_STEPS_PER_NAME = 100;

const positive = z.coerce.number().int().positive();

/** `<kind>_age` and `<kind>_incr`, in seconds, ask for samples. */
export const detailQuery = z.object({
  columns: z.string().optional(),
  msg_rates_age: positive.optional(),
  msg_rates_incr: positive.optional(),
  lengths_age: positive.optional(),
  lengths_incr: positive.optional(),
  data_rates_age: positive.optional(),
  data_rates_incr: positive.optional(),
});
export type DetailQuery = z.output<typeof detailQuery>;

export const listQuery = detailQuery.extend({
  name: z.string().optional(),
  search: z.string().optional(),
  use_regex: flag.default(false),
  sort: z.string().optional(),
  sort_reverse: flag.default(false),
  page: positive.optional(),
  page_size: positive.max(LARGEST_PAGE).default(100),
});
export type ListQuery = z.output<typeof listQuery>;

/** An item whose description is made only if it is sorted by, or on the page. */
export interface Listed {
  name: string;
  /** Given if the list's default order goes by vhost, and not by name. */
  vhost?: string;
  /** What `search` looks in beside the name. */
  words?: readonly unknown[];
  /** @param field if given, the caller reads only this field, so the others may be left out */
  describe(field?: string): object;
}

export function listedAsIs(item: object): Listed {
  const { name = '', vhost } = item as { name?: string; vhost?: string };
  return { name, vhost, describe: () => item };
}

export function byName(a: { name: string }, b: { name: string }): number {
  return compare(a.name, b.name);
}

/** A bare array, or with `page` an object around it. The items come in their default order. */
export function listReply(all: readonly Listed[], query: ListQuery): unknown {
  const items = selected(all, query);
  const { wanted, wrap } = pageOf(items, items.length, all.length, query);
  return wrap(wanted.map((item) => item.describe()).map(columnPicker(query)));
}

export function selected(all: readonly Listed[], query: ListQuery): Listed[] {
  return sorted(filtered(all, query), query);
}

/** The requested page's rows, and a function that wraps their views. `rows` may stop at the page's end. */
export function pageOf<Row>(
  rows: Row[],
  filteredCount: number,
  totalCount: number,
  { page, page_size: size }: ListQuery,
): { wanted: Row[]; wrap(items: object[], more?: object): unknown } {
  if (page === undefined) return { wanted: rows, wrap: (items) => items };
  const pageCount = Math.ceil(filteredCount / size);
  if (page > Math.max(pageCount, 1))
    throw preconditionFailed(`page_out_of_range: page ${page} of ${pageCount}`);
  return {
    wanted: rows.slice((page - 1) * size, page * size),
    wrap: (items, more) => ({
      items,
      page,
      page_size: size,
      page_count: pageCount,
      item_count: items.length,
      filtered_count: filteredCount,
      total_count: totalCount,
      ...more,
    }),
  };
}

export function sortKeyOf({ sort }: ListQuery): (item: Listed) => unknown {
  if (!sort) return () => null;
  if (sort === 'name') return ({ name }) => name;
  const path = sort.split('.', DEEPEST_COLUMN);
  return (item) => valueAt(item.describe(path[0]), path);
}

export function columnPicker({ columns }: DetailQuery): (item: object) => object {
  if (!columns) return (item) => item;
  const wanted = columnTree(
    columns.split(',', MOST_COLUMNS).map((column) => column.split('.', DEEPEST_COLUMN)),
  );
  return (item) => pick(item, wanted) as object;
}

/** A tree of the wanted fields. Null stands for the whole value. */
type Columns = Map<string, Columns | null>;

function columnTree(paths: string[][]): Columns {
  const tree: Columns = new Map();
  for (const key of new Set(paths.map(([first]) => first as string))) {
    const below = paths.filter(([first]) => first === key).map((path) => path.slice(1));
    tree.set(key, below.some((path) => path.length === 0) ? null : columnTree(below));
  }
  return tree;
}

function filtered(items: readonly Listed[], { name, search, use_regex }: ListQuery): Listed[] {
  const part = name?.toLowerCase() ?? '';
  const mostSteps = FILTER_STEPS + items.length * FILTER_STEPS_PER_NAME;
  const matches = use_regex
    ? compilePattern(name ?? '', { ignoreCase: true, isUnicode: true, largest: LARGEST_FILTER, mostSteps })
    : (text: string) => text.toLowerCase().includes(part);
  const named = name ? items.filter((item) => matches(item.name)) : [...items];
  const sought = search?.toLowerCase();
  if (!sought) return named;
  return named.filter((item) => [item.name, ...(item.words ?? [])].join('\n').toLowerCase().includes(sought));
}

function sorted(items: Listed[], query: ListQuery): Listed[] {
  const keyOf = sortKeyOf(query);
  const result = query.sort
    ? items
        .map((item) => ({ item, key: keyOf(item) }))
        .sort((a, b) => compare(a.key, b.key))
        .map(({ item }) => item)
    : items;
  return query.sort_reverse ? result.reverse() : result;
}

/** An absent figure sorts as the lowest. */
export function compare(a: unknown, b: unknown): number {
  if (typeof a === 'string' && typeof b === 'string') return a < b ? -1 : Number(a > b);
  const rank = (value: unknown) =>
    typeof value === 'number' || typeof value === 'boolean'
      ? Number(value)
      : typeof value === 'string'
        ? 0
        : -Number.MAX_VALUE;
  return Math.sign(rank(a) - rank(b));
}

function valueAt(item: unknown, path: readonly string[]): unknown {
  return path.reduce(
    (value, key) => (isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined),
    item,
  );
}

function pick(value: unknown, wanted: Columns | null | undefined): unknown {
  if (!wanted || !isObject(value)) return value;
  if (Array.isArray(value)) return value.map((each) => pick(each, wanted));
  const keys = Object.keys(value).filter((key) => wanted.has(key));
  return Object.fromEntries(keys.map((key) => [key, pick(value[key], wanted.get(key))]));
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}
