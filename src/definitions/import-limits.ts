import { z } from 'zod';
import { withLimit } from '../broker/catalog-draft.js';
import type { Entry, ImportReport } from './definitions-file.js';
import { integer, objectOrEmptyList } from './shapes.js';

export const limitsShape = objectOrEmptyList(z.record(z.string(), integer));

/** Adds the given limits to the current ones, and lists those that are not known. */
export function withLimits<Name extends string>(
  report: ImportReport,
  entry: Entry,
  known: readonly Name[],
  current: Partial<Record<Name, number>>,
  given: Record<string, number>,
): Partial<Record<Name, number>> {
  let limits = current;
  for (const [key, value] of Object.entries(given)) {
    const limit = known.find((each) => each === key);
    if (limit) limits = withLimit(limits, limit, value);
    else report.skipPart(entry, `the limit ${key} is not provided`);
  }
  return limits;
}
