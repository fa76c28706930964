import { ByteReader } from '../../base/byte-reader.js';
import { ByteWriter } from '../../base/byte-writer.js';
import { CHECKSUM_SIZE } from '../level/checksum.js';

export const NO_PAGE = -1;

export interface PositionRange {
  from: number;
  to: number;
}

/** All that start-up needs to know about a track, however long it is. */
export interface TrackSummary {
  /** The first position that was never taken. From here to `tail`, every position is live. */
  cursor: number;
  tail: number;
  /** Positions below this may have been delivered before the last crash. */
  redeliverBelow: number;
  /** The page that the next row may go into, if it exists. */
  openPage: number;
  count: number;
  bytes: number;
  /** Whole messages with their index, and also those that are purged but not yet released. */
  storedBytes: number;
  lastOrder: number;
  /** Purged positions whose references are still to be released. */
  purged: PositionRange[];
}

const NUMBERS = [
  'cursor',
  'tail',
  'redeliverBelow',
  'openPage',
  'count',
  'bytes',
  'storedBytes',
  'lastOrder',
] as const;

export function emptySummary(): TrackSummary {
  return {
    cursor: 0,
    tail: 0,
    redeliverBelow: 0,
    openPage: NO_PAGE,
    count: 0,
    bytes: 0,
    storedBytes: 0,
    lastOrder: 0,
    purged: [],
  };
}

export function encodeSummary(summary: TrackSummary): Buffer {
  const writer = new ByteWriter(CHECKSUM_SIZE + NUMBERS.length * 8).uint32(0);
  for (const name of NUMBERS) writer.double(summary[name]);
  for (const { from, to } of summary.purged) writer.double(from).double(to);
  // A copy of its own: a slice would pin a slab of Node's pool for as long as it is cached.
  const bytes = writer.finish();
  return Buffer.alloc(bytes.length, bytes);
}

export function decodeSummary(bytes: Buffer): TrackSummary {
  const reader = new ByteReader(bytes, CHECKSUM_SIZE);
  const summary = emptySummary();
  for (const name of NUMBERS) summary[name] = reader.double();
  while (!reader.isDone) summary.purged.push({ from: reader.double(), to: reader.double() });
  return summary;
}
