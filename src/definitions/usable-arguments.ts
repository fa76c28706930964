import { QUEUE_ARGUMENTS } from '../arguments/queue-arguments.js';
import { BrokerError } from '../base/errors.js';
import type { FieldTable } from '../message/field-table.js';
import type { Entry, ImportReport } from './definitions-file.js';

/**
 * Gives what `check` makes of the arguments, less those that it refuses and RabbitMQ lets pass. To leave out
 * the whole queue or exchange would lose all that is routed to it.
 */
export function withUsableArguments<T>(
  report: ImportReport,
  entry: Entry,
  args: FieldTable,
  check: (args: FieldTable) => T,
): T {
  try {
    return check(args);
  } catch (error) {
    if (!(error instanceof BrokerError)) throw error;
    const refused = /^invalid arg '([^']*)'/.exec(error.message)?.[1];
    if (!refused || !args.get(refused) || QUEUE_ARGUMENTS.get(refused)?.failsImport) throw error;
    const result = withUsableArguments(report, entry, args.without(refused), check);
    report.skipPart(entry, error.message);
    return result;
  }
}
