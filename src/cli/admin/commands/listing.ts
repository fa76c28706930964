import { below, type Resource } from '../client/resources.js';
import { type Command, command, type Example } from '../command.js';
import { type CommonArgs, text } from '../options.js';
import { type Field, type Fields, pathOf, table, valueAt } from '../terminal/table.js';

interface Listing {
  /** `list` unless given. */
  usage?: string;
  /** In the plural. */
  what: string;
  from(args: CommonArgs): Resource;
  columns: Fields;
  /** Turns the API's items into rows, if they are not one to a row. */
  rows?(items: never[]): unknown[];
  examples: [Example, ...Example[]];
}

/** A command that prints a table, or with --json the API's own items. */
export function listing({ usage = 'list', what, from, columns, rows, examples }: Listing): Command {
  return command({
    usage,
    describe: `List ${what}`,
    options: { sort: { ...text('Order by a column, figures largest first'), choices: Object.keys(columns) } },
    examples,
    async run(args, { api, output }) {
      const wanted = output.isJson || rows ? '' : `?columns=${Object.values(columns).map(pathOf).join(',')}`;
      const items = await api.get<never[]>(below(from(args), wanted));
      const shown = rows?.(items) ?? items;
      const order = columns[args.sort ?? ''];
      if (order) shown.sort(by(order));
      if (shown.length === 0 && !output.isJson) return output.note(`No ${what}.`);
      await output.show(shown, () => table(shown, columns));
    },
  });
}

function by(field: Field) {
  return (first: unknown, second: unknown) => {
    const [a, b] = [valueAt(first, field), valueAt(second, field)];
    if (typeof a === 'number' || typeof b === 'number') return Number(b ?? -1) - Number(a ?? -1);
    return String(a ?? '').localeCompare(String(b ?? ''));
  };
}
