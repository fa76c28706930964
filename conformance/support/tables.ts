import { long, longstr, type NumberType, number, octet, Reader, shortstr } from './bytes.ts';

const NUMBERS: Record<string, NumberType> = {
  b: 'Int8',
  B: 'UInt8',
  s: 'Int16BE',
  u: 'UInt16BE',
  I: 'Int32BE',
  i: 'UInt32BE',
  l: 'BigInt64BE',
  L: 'BigInt64BE',
  f: 'FloatBE',
  d: 'DoubleBE',
  T: 'BigUInt64BE',
};

/** A table value with its type tag. The value of an `F` is a list of [key, Field], in wire order. */
export class Field {
  constructor(
    readonly tag: string,
    readonly value,
  ) {}
}

export const field = (tag: string, value?) => new Field(tag, value);

/** Takes an object, or a list of [key, value] where order or duplicates matter, or the bytes themselves. */
export function encodeTable(table) {
  return longstr(Buffer.isBuffer(table) ? table : encodeEntries(table));
}

export function encodeEntries(table) {
  const entries = Array.isArray(table) ? table : Object.entries(table);
  return Buffer.concat(entries.flatMap(([key, value]) => [shortstr(key), encodeField(value)]));
}

function encodeField(given): Buffer {
  const { tag, value } = given instanceof Field ? given : field(defaultTag(given), given);
  return Buffer.concat([Buffer.from(tag), encodeValue(tag, value)]);
}

function defaultTag(value) {
  if (value === null) return 'V';
  if (Array.isArray(value)) return 'A';
  if (typeof value === 'number') return Number.isInteger(value) ? 'l' : 'd';
  return { string: 'S', boolean: 't', object: 'F' }[typeof value];
}

function encodeValue(tag: string, value) {
  if (NUMBERS[tag]) return number(NUMBERS[tag], value);
  switch (tag) {
    case 't':
      return octet(Number(value));
    case 'D':
      return Buffer.concat([octet(value.scale), long(value.digits)]);
    case 'S':
    case 'x':
      return longstr(value);
    case 'A':
      return longstr(Buffer.concat(value.map(encodeField)));
    case 'F':
      return encodeTable(value);
    default:
      // Void has no bytes, and a tag that does not exist brings its own.
      return value ?? Buffer.alloc(0);
  }
}

export function decodeTable(reader: Reader): [string, Field][] {
  return decodeList(reader, (inner) => [inner.shortstr(), decodeField(inner)]);
}

function decodeList(reader: Reader, decodeItem) {
  const inner = new Reader(reader.sized());
  const items = [];
  while (!inner.done) items.push(decodeItem(inner));
  return items;
}

function decodeField(reader: Reader): Field {
  const tag = reader.take(1).toString();
  return field(tag, decodeValue(tag, reader));
}

function decodeValue(tag: string, reader: Reader) {
  if (NUMBERS[tag]) return reader.number(NUMBERS[tag]);
  switch (tag) {
    case 't':
      return reader.octet() !== 0;
    case 'D':
      return { scale: reader.octet(), digits: reader.long() };
    case 'S':
      return reader.longstr();
    case 'x':
      return reader.sized();
    case 'A':
      return decodeList(reader, decodeField);
    case 'F':
      return decodeTable(reader);
    case 'V':
      return null;
    default:
      throw new Error(`unknown field tag ${JSON.stringify(tag)}`);
  }
}

/** A decoded table without its tags. */
export function plain(entries: [string, Field][]) {
  return Object.fromEntries(entries.map(([key, value]) => [key, untagged(value)]));
}

function untagged({ tag, value }: Field) {
  if (tag === 'F') return plain(value);
  return tag === 'A' ? value.map(untagged) : value;
}
