import type { Chunk } from '../base/chunk.js';
import { afterCheckedValue } from './field-layout.js';
import { FieldValue } from './field-value.js';
import type { Literal } from './literal.js';

// Reads field tables in place, with no decoding. They must have been validated, as every message's headers
// are.

export const ABSENT = -1;
/** The size of the length before a table, an array or a text. */
export const LENGTH_SIZE = 4;
/** The size of a 64-bit value with its tag. */
export const NUMBER_SIZE = 9;
/** The tag and the length of a string, an array or a table. */
export const VALUE_HEAD_SIZE = 5;

export const Tag = {
  array: 0x41,
  table: 0x46,
  text: 0x53,
  timestamp: 0x54,
  long: 0x6c,
  int: 0x49,
  bytes: 0x78,
  void: 0x56,
} as const;

export function afterValue(chunk: Chunk, at: number): number {
  return afterCheckedValue(chunk.view, at);
}

export function afterField(chunk: Chunk, at: number): number {
  return afterValue(chunk, chunk.afterShortText(at));
}

export function hasTag(chunk: Chunk, at: number, tag: number): boolean {
  return at !== ABSENT && chunk.view.getUint8(at) === tag;
}

/** The offset of the value of the first field of that name, or `ABSENT`. */
export function findField(chunk: Chunk, start: number, end: number, name: Literal): number {
  for (let at = start; at < end; at = afterField(chunk, at)) if (name.isAt(chunk, at)) return at + name.size;
  return ABSENT;
}

/** The same within the value at `at`, which need not be a table. */
export function findInTable(chunk: Chunk, at: number, name: Literal): number {
  if (!hasTag(chunk, at, Tag.table)) return ABSENT;
  return findField(chunk, at + VALUE_HEAD_SIZE, afterValue(chunk, at), name);
}

export function isValue(chunk: Chunk, at: number, value: Literal): boolean {
  return at !== ABSENT && value.isAt(chunk, at);
}

export function valueAt(chunk: Chunk, at: number): FieldValue {
  return new FieldValue(chunk.bytes.subarray(at, afterValue(chunk, at)));
}

export function textAt(chunk: Chunk, at: number): string | undefined {
  if (!hasTag(chunk, at, Tag.text)) return undefined;
  return chunk.bytes.toString('utf8', at + VALUE_HEAD_SIZE, afterValue(chunk, at));
}

/** A number of any type, rounded beyond 2^53, or NaN. */
export function numberAt(chunk: Chunk, at: number): number {
  if (hasTag(chunk, at, Tag.int)) return chunk.view.getInt32(at + 1);
  return integerAt(chunk, at) ?? Number(valueAt(chunk, at).asNumber());
}

export function integerAt(chunk: Chunk, at: number): number | undefined {
  if (at === ABSENT) return undefined;
  const isPlain = hasTag(chunk, at, Tag.long) && chunk.view.getInt8(at + 1) === 0;
  return isPlain ? chunk.readUint64(at + 1) : valueAt(chunk, at).asInteger();
}

/** Writes a 64-bit field value, and returns the offset after it. */
export function writeNumber(out: Chunk, at: number, tag: number, value: number): number {
  out.view.setUint8(at, tag);
  if (value < 0) out.view.setBigInt64(at + 1, BigInt(value));
  else out.writeUint64(at + 1, value);
  return at + NUMBER_SIZE;
}
