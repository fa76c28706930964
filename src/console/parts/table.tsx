import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { plain } from '../../display/format.js';
import type { Details } from '../api/shapes.js';
import { Empty } from './layout.js';
import { rateOf, Text } from './text.js';

export const PAGE_SIZE = 50;

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  /** The API's field to sort by. */
  sort?: string;
  kind?: 'number' | 'actions';
  /** A narrow screen leaves it out. */
  isMinor?: boolean;
}

export type Columns<Row> = (Column<Row> | false)[];

export interface Sorting {
  field: string | undefined;
  isReversed: boolean;
  change(column: Pick<Column<never>, 'sort' | 'kind'>): void;
}

interface Props<Row> {
  rows: readonly Row[];
  columns: Columns<Row>;
  keyOf(row: Row): unknown;
  sorting?: Sorting;
}

export function numeric<Row>(
  title: string,
  cell: Column<Row>['cell'],
  sort?: string,
  isMinor = false,
): Column<Row> {
  return { title, cell, sort, isMinor, kind: 'number' };
}

/** A column for the rate of one of a row's `message_stats`. */
export function rateColumn<Figure extends string>(
  title: string,
  figure: Figure,
  isMinor = true,
): Column<{ message_stats?: Record<`${NoInfer<Figure>}_details`, Details> }> {
  const field = `${figure}_details` as const;
  return numeric(title, (row) => rateOf(row.message_stats?.[field]), `message_stats.${field}.rate`, isMinor);
}

export function Table<Row>({ rows, columns: given, keyOf, sorting }: Props<Row>) {
  const columns = given.filter((column) => column !== false);
  const classOf = ({ kind, isMinor }: Column<Row>) => (isMinor ? `${kind ?? ''} minor` : kind);
  const orderOf = ({ sort }: Column<Row>) =>
    sort && sort === sorting?.field ? (sorting.isReversed ? 'descending' : 'ascending') : undefined;
  return (
    <div class="scroller">
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} scope="col" class={classOf(column)} aria-sort={orderOf(column)}>
                {sorting && column.sort ? (
                  <button type="button" onClick={() => sorting.change(column)}>
                    {column.title}
                  </button>
                ) : (
                  <span>{column.title}</span>
                )}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={JSON.stringify(keyOf(row))}>
              {columns.map((column) => (
                <td key={column.title} class={classOf(column)}>
                  {shown(column.cell(row))}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function shown(value: ComponentChildren): ComponentChildren {
  if (typeof value === 'number') return plain(value);
  return typeof value === 'string' ? <Text of={value} /> : value;
}

export function Pager({ page, count, onPage }: { page: number; count: number; onPage(page: number): void }) {
  if (count <= PAGE_SIZE) return null;
  const last = Math.min(page * PAGE_SIZE, count);
  return (
    <nav class="pager" aria-label="Pages">
      <span>
        {plain((page - 1) * PAGE_SIZE + 1)} to {plain(last)} of {plain(count)}
      </span>
      <button type="button" disabled={page === 1} onClick={() => onPage(page - 1)}>
        Previous
      </button>
      <button type="button" disabled={last === count} onClick={() => onPage(page + 1)}>
        Next
      </button>
    </nav>
  );
}

/** For rows that came all at once. */
export function WholeTable<Row>({ rows, empty, ...props }: Props<Row> & { empty: ComponentChildren }) {
  const [wanted, setPage] = useState(1);
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  const page = Math.min(wanted, Math.ceil(rows.length / PAGE_SIZE));
  return (
    <>
      <Table {...props} rows={rows.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)} />
      <Pager page={page} count={rows.length} onPage={setPage} />
    </>
  );
}
