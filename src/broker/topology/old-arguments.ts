import { argumentsWhere, QUEUE_ARGUMENTS } from '../../arguments/queue-arguments.js';
import { parseQueueSettings } from '../../arguments/queue-settings.js';
import type { FieldTable } from '../../message/field-table.js';

const RELEASES_NEWEST_FIRST = [...new Set(Array.from(QUEUE_ARGUMENTS.values(), ({ addedIn }) => addedIn))]
  .filter((release) => release !== undefined)
  .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }));

/** The arguments that each release added for streams, and then those that it added for other queues. */
const ADDED_TOGETHER = RELEASES_NEWEST_FIRST.flatMap((release) => [
  argumentsWhere(({ addedIn, types }) => addedIn === release && types.includes('stream')),
  argumentsWhere(({ addedIn, types }) => addedIn === release && !types.includes('stream')),
]);

/**
 * A declare may have arguments that the broker does not know, and they are stored. If a later release gives
 * one a meaning and refuses its value, the queue must still open, so it loses the arguments of that release.
 */
export function withoutRefusedNewArguments(stored: FieldTable): FieldTable {
  let args = stored;
  for (const names of ADDED_TOGETHER) {
    if (names.some((name) => args.get(name)) && !isValid(args))
      args = names.reduce((rest, name) => rest.without(name), args);
  }
  return args;
}

function isValid(args: FieldTable): boolean {
  try {
    parseQueueSettings(args, '');
    return true;
  } catch {
    return false;
  }
}
