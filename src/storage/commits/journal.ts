// A journal entry holds one commit's changes to pages, usages and summaries as byte patches. That
// makes a commit one key however many queues it touches, and replay needs no knowledge of records.
import { ByteReader } from '../../base/byte-reader.js';
import { ByteWriter } from '../../base/byte-writer.js';
import type { StoredRecord } from '../cache/stored-record.js';
import { CHECKSUM_SIZE } from '../level/checksum.js';

const DELETED = 0;

export interface JournalEntry {
  epoch: number;
  sequence: number;
  recordCount: number;
  changes: RecordChange[];
}

interface RecordChange {
  key: Buffer;
  /** The record's new length, or zero if it is deleted. */
  length: number;
  patches: { at: number; bytes: Buffer }[];
}

export const LONGEST_JOURNALLED_KEY = 255;

/** Deletions come first: a key may be deleted and used again within one commit. */
export function encodeJournalEntry(
  { epoch, sequence, recordCount }: Omit<JournalEntry, 'changes'>,
  deletedKeys: readonly Buffer[],
  records: readonly Pick<StoredRecord, 'key' | 'length' | 'chunk' | 'changes'>[],
): Buffer {
  const writer = new ByteWriter(2048).uint32(0).double(epoch).double(sequence).double(recordCount);
  for (const key of deletedKeys) writer.shortBytes(key).uint32(DELETED).uint8(0);
  for (const record of records) {
    const ranges = record.changes ?? [];
    writer
      .shortBytes(record.key)
      .uint32(record.length)
      .uint8(ranges.length / 2);
    for (let index = 0; index < ranges.length; index += 2) {
      const start = ranges[index] as number;
      writer.uint32(start).longBytes(record.chunk.bytes.subarray(start, ranges[index + 1]));
    }
  }
  return writer.finish();
}

export function decodeJournalEntry(bytes: Buffer): JournalEntry {
  const reader = new ByteReader(bytes, CHECKSUM_SIZE);
  const entry: JournalEntry = {
    epoch: reader.double(),
    sequence: reader.double(),
    recordCount: reader.double(),
    changes: [],
  };
  while (!reader.isDone) {
    const key = reader.shortBytes();
    const length = reader.uint32();
    const patches = Array.from({ length: reader.uint8() }, () => ({
      at: reader.uint32(),
      bytes: reader.longBytes(),
    }));
    entry.changes.push({ key, length, patches });
  }
  return entry;
}

/** The record after a change, or nothing if that deletes it. May reuse `before`. */
export function applyChange(change: RecordChange, before: () => Buffer | undefined): Buffer | undefined {
  if (change.length === DELETED) return undefined;
  let value = before();
  if (value?.length !== change.length)
    value = Buffer.concat(value ? [value] : [Buffer.alloc(0)], change.length);
  for (const { at, bytes } of change.patches) value.set(bytes, at);
  return value;
}
