import { ByteReader } from '../../base/byte-reader.js';
import { Chunk } from '../../base/chunk.js';
import { CHECKSUM_SIZE } from '../level/checksum.js';

export const NO_PAGE = -1;

export interface PositionRange {
  from: number;
  to: number;
}

/** When a track's messages fall due, to be delivered or to expire. */
export interface Dues {
  latest: number;
  /** Whether none falls due before one that is ahead of it. */
  areInOrder: boolean;
}

/** All that start-up needs to know about a track, however long it is. */
export interface TrackSummary {
  /** The first position that was never taken. From here to `tail`, every position is live. */
  cursor: number;
  tail: number;
  /** Positions below this may have been delivered before. */
  redeliverBelow: number;
  /** The page that the next row may go into, if it exists. */
  openPage: number;
  count: number;
  bytes: number;
  /** The size of the messages and their rows, including those that are purged but not yet swept. */
  storedBytes: number;
  lastOrder: number;
  /** Purged positions whose rows and bodies are still to be freed. */
  purged: PositionRange[];
  dues: Dues | undefined;
}

const NUMBER_SIZE = 8;
const DUES_SIZE = NUMBER_SIZE + 1;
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
    dues: undefined,
  };
}

export function summarySize({ purged, dues }: TrackSummary): number {
  return CHECKSUM_SIZE + (NUMBERS.length + 2 * purged.length) * NUMBER_SIZE + (dues ? DUES_SIZE : 0);
}

export function writeSummary(summary: TrackSummary, { view }: Chunk): void {
  let at = CHECKSUM_SIZE;
  for (const name of NUMBERS) at = writeNumber(view, at, summary[name]);
  for (const { from, to } of summary.purged) at = writeNumber(view, writeNumber(view, at, from), to);
  if (summary.dues)
    view.setUint8(writeNumber(view, at, summary.dues.latest), Number(summary.dues.areInOrder));
}

function writeNumber(view: DataView, at: number, value: number): number {
  view.setFloat64(at, value);
  return at + NUMBER_SIZE;
}

export function encodeSummary(summary: TrackSummary): Buffer {
  const chunk = new Chunk(Buffer.alloc(summarySize(summary)));
  writeSummary(summary, chunk);
  return chunk.bytes;
}

export function decodeSummary(bytes: Buffer): TrackSummary {
  const hasDues = (bytes.length - CHECKSUM_SIZE) % NUMBER_SIZE > 0;
  const end = bytes.length - (hasDues ? DUES_SIZE : 0);
  const reader = new ByteReader(bytes, CHECKSUM_SIZE, end);
  const summary = emptySummary();
  for (const name of NUMBERS) summary[name] = reader.double();
  while (!reader.isDone) summary.purged.push({ from: reader.double(), to: reader.double() });
  if (hasDues) summary.dues = { latest: bytes.readDoubleBE(end), areInOrder: bytes.at(-1) === 1 };
  // Format 1 stored only the cursor. With no dues, no expiry has moved it, so it marks what was delivered.
  else summary.redeliverBelow = Math.max(summary.redeliverBelow, summary.cursor);
  return summary;
}
