// Field tables as wire bytes, so that they can hold what the broker's own types cannot.
import { KEYS, nameFrom, QUEUES } from './names.js';
import type { Random } from './random.js';

export type Entry = [name: string | Buffer, value: Buffer];

const SIZES = { t: 1, b: 1, B: 1, s: 2, u: 2, I: 4, i: 4, l: 8, L: 8, f: 4, d: 8, D: 5, T: 8, V: 0 };
const FIXED_TAGS = Object.keys(SIZES);
const DEEPEST = 64;
const REASONS = ['rejected', 'expired', 'maxlen', 'delivery_limit'];
const BROKER_HEADERS = [
  'x-death',
  'x-first-death-queue',
  'x-last-death-reason',
  'x-delivery-count',
  'CC',
  'BCC',
];

export function shortString(content: string | Buffer): Buffer {
  const bytes = Buffer.from(content);
  return Buffer.concat([Buffer.of(bytes.length), bytes]);
}

export function prefixed(tag: string, content: Buffer): Buffer {
  const bytes = Buffer.allocUnsafe(5 + content.length);
  bytes[0] = tag.charCodeAt(0);
  bytes.set(content, bytes.writeUInt32BE(content.length, 1));
  return bytes;
}

export const text = (content: string | Buffer) => prefixed('S', Buffer.from(content));
export const TRUE = Buffer.from('t\x01');
const array = (items: Buffer[]) => prefixed('A', Buffer.concat(items));

export function integer(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(9).fill('l');
  bytes.writeBigInt64BE(BigInt(value), 1);
  return bytes;
}

export function encodeEntries(entries: Entry[]): Buffer {
  return Buffer.concat(entries.flatMap(([name, value]) => [shortString(name), value]));
}

export function anyValue(random: Random, depth = 0): Buffer {
  const choice = random.below(depth < 3 ? 8 : 6);
  if (choice === 7) return array(random.some(3, () => anyValue(random, depth + 1)));
  if (choice === 6) return prefixed('F', encodeEntries(random.some(3, () => anyEntry(random, depth + 1))));
  if (choice === 5) return prefixed(random.pick(['S', 'x']), random.bytes(random.below(12)));
  if (choice === 4) return text(nameFrom(random, KEYS));
  if (choice === 3) return integer(random.below(3));
  const tag = random.pick(FIXED_TAGS);
  const value = random.bytes(1 + SIZES[tag]);
  // Zero, minus one, NaN and numbers near the ends of each range.
  if (random.oneIn(2)) value.fill(random.pick([0, 0x7f, 0x80, 0xff]));
  value[0] = tag.charCodeAt(0);
  return value;
}

export function anyEntry(random: Random, depth = 0): Entry {
  return [nameFrom(random, ['a', 'b', 'x-a']), anyValue(random, depth)];
}

/** Just inside or just outside the limit. */
function deepValue(random: Random): Buffer {
  let value = integer(1);
  for (let left = DEEPEST - 3 + random.below(5); left > 0; left--)
    value = random.oneIn(2) ? array([value]) : prefixed('F', encodeEntries([['a', value]]));
  return value;
}

function forgedDeath(random: Random): Buffer {
  const entries: Entry[] = [
    ['queue', text(random.pick(QUEUES))],
    ['reason', text(random.pick(REASONS))],
    ['count', random.oneIn(2) ? integer(random.pick([1, -5, 2 ** 53, -(2 ** 63)])) : anyValue(random)],
    random.oneIn(30) ? ['deep', deepValue(random)] : anyEntry(random),
  ];
  if (random.oneIn(4)) random.pick(entries)[1] = anyValue(random);
  return prefixed('F', encodeEntries(entries.filter(() => !random.oneIn(10))));
}

export function anyHeaders(random: Random): Buffer {
  const listOf = (make: () => Buffer) =>
    array(random.some(3, () => (random.oneIn(6) ? anyValue(random) : make())));
  const entry = (): Entry => {
    const choice = random.below(100);
    if (choice < 20) return ['x-death', listOf(() => forgedDeath(random))];
    if (choice < 40) return [random.pick(['CC', 'BCC']), listOf(() => text(nameFrom(random, KEYS)))];
    if (choice < 48) return [random.pick(BROKER_HEADERS), anyValue(random)];
    return choice === 48 ? ['deep', deepValue(random)] : anyEntry(random);
  };
  return encodeEntries(random.some(4, entry));
}

/** A second opinion on a table's entries, or an array's items. */
export function isWellFormed(bytes: Buffer, hasNames = true, depth = 0): boolean {
  let at = 0;
  while (at < bytes.length) {
    if (hasNames) at += 1 + bytes[at];
    const tag = String.fromCharCode(bytes[at++]);
    if (tag in SIZES) at += SIZES[tag];
    else {
      if (!'SxAF'.includes(tag) || at + 4 > bytes.length) return false;
      const start = at + 4;
      at = start + bytes.readUInt32BE(at);
      if (tag !== 'A' && tag !== 'F') continue;
      if (depth === DEEPEST || !isWellFormed(bytes.subarray(start, at), tag === 'F', depth + 1)) return false;
    }
  }
  return at === bytes.length;
}
