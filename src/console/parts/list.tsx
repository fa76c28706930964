import type { ComponentChildren } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { plain } from '../../display/format.js';
import type { Page } from '../api/shapes.js';
import { useLive } from '../api/use-live.js';
import { changeQuery, type Query, usePlace } from '../state/place.js';
import { Empty, Note } from './layout.js';
import { Loaded } from './loaded.js';
import { type Columns, PAGE_SIZE, Pager, type Sorting, Table } from './table.js';
import { Text } from './text.js';

const TYPING_PAUSE_MS = 150;

interface Props<Row> {
  source: string;
  query?: Query;
  /** In the plural. */
  noun: string;
  columns: Columns<Row>;
  keyOf(row: Row): unknown;
  /** Says how to get the first one. */
  empty: ComponentChildren;
  filters?: ComponentChildren;
  /** Goes before its parameters in the URL, where a page has several lists. */
  prefix?: string;
}

/** A live list that the broker searches, sorts and cuts into pages, so its length does not matter here. */
export function List<Row>({ source, query, noun, columns, keyOf, empty, filters, prefix = '' }: Props<Row>) {
  const place = usePlace().query;
  const [search, sort, order, pageText] = ['search', 'sort', 'order', 'page'].map(
    (name) => place[prefix + name],
  );
  const page = Math.max(Number.parseInt(pageText ?? '', 10) || 1, 1);
  const change = (changes: Query) =>
    changeQuery(
      Object.fromEntries(
        Object.entries({ page: undefined, ...changes }).map(([name, value]) => [prefix + name, value]),
      ),
    );
  const isReversed = order === 'down';
  const live = useLive<Page<Row>>(source, {
    ...query,
    search,
    sort,
    sort_reverse: isReversed,
    page,
    page_size: PAGE_SIZE,
  });
  const isPastEnd = live.error?.message.startsWith('page_out_of_range');
  useEffect(() => void (isPastEnd && change({})), [isPastEnd]);

  const sorting: Sorting = {
    field: sort,
    isReversed,
    change(column) {
      const goesDown = column.sort === sort ? !isReversed : column.kind === 'number';
      change({ sort: column.sort, order: goesDown ? 'down' : undefined });
    },
  };
  return (
    <>
      <div class="toolbar">
        <Search noun={noun} value={search ?? ''} onSearch={(text) => change({ search: text })} />
        {filters}
        <span class="count">{live.data && countOf(live.data)}</span>
      </div>
      {live.data?.missing_vhosts && (
        <Note tone="warn">
          This list is incomplete. No leader has answered for{' '}
          <Text of={live.data.missing_vhosts.join(', ')} />.
        </Note>
      )}
      <Loaded live={isPastEnd ? {} : live}>
        {({ items, filtered_count: count, total_count: total }) =>
          count === 0 ? (
            <Empty>{total === 0 ? empty : `No ${noun} match. Try a shorter search.`}</Empty>
          ) : (
            <>
              <Table rows={items} columns={columns} keyOf={keyOf} sorting={sorting} />
              <Pager page={page} count={count} onPage={(next) => change({ page: next })} />
            </>
          )
        }
      </Loaded>
    </>
  );
}

function countOf({ filtered_count: count, total_count: total }: Page<unknown>): string {
  return count === total ? `${plain(total)} in all` : `${plain(count)} of ${plain(total)}`;
}

/** The search box keeps its own text, and updates the URL after a pause in typing. */
function Search({ noun, value, onSearch }: { noun: string; value: string; onSearch(text: string): void }) {
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  useEffect(() => {
    if (input.current && timer.current === undefined) input.current.value = value;
  }, [value]);
  useEffect(() => () => clearTimeout(timer.current), []);
  const onInput = () => {
    clearTimeout(timer.current);
    timer.current = setTimeout(() => {
      timer.current = undefined;
      onSearch(input.current?.value ?? '');
    }, TYPING_PAUSE_MS);
  };
  return (
    <input
      ref={input}
      type="search"
      aria-label={`Search ${noun}`}
      placeholder={`Search ${noun}  ( / )`}
      onInput={onInput}
    />
  );
}
