// The query parameters of the routes that show messages.
import { z } from 'zod';
import { parseStart, START_FORMS, type Start } from '../../arguments/stream-start.js';
import type { Clock } from '../../base/clock.js';
import { preconditionFailed } from '../../base/errors.js';
import { integer } from '../../definitions/shapes.js';

/** As JSON, a larger body could pass the longest string that Node can make. */
export const LARGEST_SHOWN_BODY = 64 * 1024 * 1024;

export const positive = integer.pipe(z.int().positive());

const length = integer.pipe(z.int().min(0));

export const payloadOptions = {
  encoding: z.enum(['auto', 'base64']).default('auto'),
  truncate: length.optional(),
};

/** For reading messages a page at a time, without taking them. */
export function pageQuery(bookmark: RegExp) {
  return z.object({
    count: positive.pipe(z.int().max(500)).default(50),
    after: z.string().regex(bookmark, 'must be the "next" of an earlier page').optional(),
    encoding: payloadOptions.encoding,
    truncate: length.transform((bytes) => Math.min(bytes, LARGEST_SHOWN_BODY)).default(LARGEST_SHOWN_BODY),
  });
}

/** A position in a stream, in any form that `x-stream-offset` takes. */
export const streamOffset = z.union([z.int(), z.string()]);

export const partitionNumber = length;

export function startAt(given: z.output<typeof streamOffset>, clock: Clock): Start {
  const text = String(given);
  const start = parseStart(text, clock);
  if (start) return start;
  throw preconditionFailed(`offset: '${text.slice(0, 40)}' is not ${START_FORMS}`);
}
