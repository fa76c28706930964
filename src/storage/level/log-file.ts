import { createRequire } from 'node:module';

// LevelDB's log format, which its MANIFEST uses too: fragments that never cross a block.

const crc32c: typeof import('crc-32') = createRequire(import.meta.url)('crc-32/crc32c.js');

const BLOCK_SIZE = 32 * 1024;
/** A checksum of all after the length (4 bytes), the length (2) and the type (1). */
const HEAD_SIZE = 7;
const FragmentType = { whole: 1, first: 2, middle: 3, last: 4 } as const;
const RECORD_HEAD_SIZE = 16;
const CHECKSUM_MASK = 0xa282ead8;

interface LogFile {
  /** The start of each whole record before the first flaw. */
  recordHeads: Buffer[];
  /** The file has bytes that belong to no whole record. */
  isFlawed: boolean;
  /** A record starts after the flaw, so the flaw is damage and not just a last write that was cut short. */
  goesOnAfterFlaw: boolean;
}

export function readLogFile(bytes: Buffer): LogFile {
  const recordHeads: Buffer[] = [];
  let openRecord: Buffer | undefined;
  let at = 0;
  for (let end = fragmentEnd(bytes, at); end; end = fragmentEnd(bytes, at)) {
    if (startsRecord(bytes, at) !== (openRecord === undefined)) break;
    const part = bytes.subarray(at + HEAD_SIZE, Math.min(end, at + HEAD_SIZE + RECORD_HEAD_SIZE));
    openRecord = openRecord ? Buffer.concat([openRecord, part]).subarray(0, RECORD_HEAD_SIZE) : part;
    if (typeAt(bytes, at) === FragmentType.whole || typeAt(bytes, at) === FragmentType.last) {
      recordHeads.push(openRecord);
      openRecord = undefined;
    }
    at = leftInBlock(end) < HEAD_SIZE ? end + leftInBlock(end) : end;
  }
  const isFlawed = at < bytes.length || openRecord !== undefined;
  // What follows the head of a fragment that was cut short is its own data, which may look like anything.
  if (isCutShort(bytes, at)) at = bytes.length;
  // Byte by byte, since the flaw may be in a length.
  while (at < bytes.length && !(startsRecord(bytes, at) && fragmentEnd(bytes, at))) at++;
  return { recordHeads, isFlawed, goesOnAfterFlaw: at < bytes.length };
}

/** Nothing unless a sound fragment starts at `at`. */
function fragmentEnd(bytes: Buffer, at: number): number | undefined {
  if (at + HEAD_SIZE > bytes.length) return undefined;
  const end = at + HEAD_SIZE + bytes.readUInt16LE(at + 4);
  if (end > bytes.length || end - at > leftInBlock(at)) return undefined;
  const crc = crc32c.buf(bytes.subarray(at + HEAD_SIZE - 1, end));
  const masked = (((crc >>> 15) | (crc << 17)) + CHECKSUM_MASK) >>> 0;
  return masked === bytes.readUInt32LE(at) ? end : undefined;
}

function isCutShort(bytes: Buffer, at: number): boolean {
  if (at + HEAD_SIZE > bytes.length) return true;
  const size = HEAD_SIZE + bytes.readUInt16LE(at + 4);
  return size <= leftInBlock(at) && at + size > bytes.length;
}

function typeAt(bytes: Buffer, at: number): number | undefined {
  return bytes[at + HEAD_SIZE - 1];
}

function startsRecord(bytes: Buffer, at: number): boolean {
  return typeAt(bytes, at) === FragmentType.whole || typeAt(bytes, at) === FragmentType.first;
}

function leftInBlock(at: number): number {
  return BLOCK_SIZE - (at % BLOCK_SIZE);
}
