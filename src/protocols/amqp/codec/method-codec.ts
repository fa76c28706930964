import { isUtf8 } from 'node:buffer';
import { ByteReader } from '../../../base/byte-reader.js';
import { ByteWriter } from '../../../base/byte-writer.js';
import { BrokerError } from '../../../base/errors.js';
import { FieldTable } from '../../../message/field-table.js';
import {
  type FieldKind,
  type FieldsToSend,
  METHODS,
  type Method,
  type MethodName,
  methodId,
} from './method-table.js';

type Layout = readonly (readonly [field: string, kind: FieldKind])[];

const NAMES = Object.keys(METHODS) as MethodName[];
const NAME_BY_ID = new Map(NAMES.map((name) => [methodId(name), name]));
const LAYOUTS = Object.fromEntries<Layout>(
  NAMES.map((name) => [name, Object.entries<FieldKind>(METHODS[name][2])]),
) as Record<MethodName, Layout>;

const NO_BYTES = Buffer.alloc(0);

/**
 * Decodes the payload of a method frame. Nothing in the result refers to `bytes`.
 * @param toText a client passes `String`, since a broker may cut a long reply text in the middle of a character
 */
export function decodeMethod(bytes: Buffer, start: number, end: number, toText = strictText): Method {
  const reader = new ByteReader(bytes, start, end);
  const id = reader.uint32();
  const name = NAME_BY_ID.get(id);
  if (!name) throw new BrokerError('COMMAND_INVALID', `unknown method ${id & 0xffff} of class ${id >>> 16}`);

  const fields: Record<string, unknown> = {};
  let bits = 0;
  let bitsRead = 0;
  for (const [field, kind] of LAYOUTS[name]) {
    if (kind === 'bit') {
      if (bitsRead === 0) bits = reader.uint8();
      fields[field] = (bits & (1 << bitsRead++)) !== 0;
    } else {
      bitsRead = 0;
      fields[field] = readField(reader, kind, toText);
    }
  }
  if (!reader.isDone) throw new BrokerError('FRAME_ERROR', `${name} has bytes after its last field`);
  return { name, fields } as Method;
}

function readField(reader: ByteReader, kind: Exclude<FieldKind, 'bit'>, toText: typeof strictText): unknown {
  switch (kind) {
    case 'octet':
      return reader.uint8();
    case 'short':
      return reader.uint16();
    case 'long':
      return reader.uint32();
    case 'longlong':
      return reader.uint64();
    case 'shortstr':
      return toText(reader.shortBytes());
    case 'longstr':
      return ownCopy(reader.longBytes());
    case 'table':
      return FieldTable.decode(ownCopy(reader.longBytes()));
  }
}

function strictText(bytes: Buffer): string {
  if (!isUtf8(bytes)) throw new BrokerError('FRAME_ERROR', 'Malformed UTF-8 in shortstr');
  return bytes.toString();
}

/** Arguments live as long as their queue, so they must not pin a read or a slab of Node's pool. */
function ownCopy(bytes: Buffer): Buffer {
  return bytes.length === 0 ? NO_BYTES : Buffer.alloc(bytes.length, bytes);
}

/** Encodes the payload of a method frame. */
export function encodeMethod<Name extends MethodName>(name: Name, fields: FieldsToSend<Name>): Buffer {
  const values: Record<string, unknown> = fields;
  const writer = new ByteWriter().uint32(methodId(name));
  const layout = LAYOUTS[name];
  let bits = 0;
  let bitsWritten = 0;
  for (const [index, [field, kind]] of layout.entries()) {
    if (kind !== 'bit') {
      writeField(writer, kind, values[field]);
      continue;
    }
    bits |= Number(values[field] === true) << bitsWritten++;
    if (layout[index + 1]?.[1] !== 'bit') {
      writer.uint8(bits);
      bits = bitsWritten = 0;
    }
  }
  return writer.finish();
}

function writeField(writer: ByteWriter, kind: Exclude<FieldKind, 'bit'>, value: unknown): ByteWriter {
  switch (kind) {
    case 'octet':
      return writer.uint8(Number(value ?? 0));
    case 'short':
      return writer.uint16(Number(value ?? 0));
    case 'long':
      return writer.uint32(Number(value ?? 0));
    case 'longlong':
      return writer.uint64(Number(value ?? 0));
    case 'shortstr':
      return value instanceof Uint8Array ? writer.shortBytes(value) : writer.shortText(String(value ?? ''));
    case 'longstr':
      return writer.longBytes(value instanceof Uint8Array ? value : NO_BYTES);
    case 'table':
      return writer.longBytes(value instanceof FieldTable ? value.encode() : NO_BYTES);
  }
}
