import type { Random } from './random.js';

/** Edges, frame types, the frame end and type tags. */
const TELLING_BYTES = [0, 1, 2, 3, 8, 0x7f, 0x80, 0xce, 0xff, ...Buffer.from('AFSxVDTltd')];
const TELLING_LENGTHS = [0, 1, 255, 256, 4096, 4097, 131_072, 131_073, 2 ** 31 - 1, 2 ** 31, 2 ** 32 - 1];

/** A copy with one to three changes. */
export function mutate(random: Random, original: Buffer): Buffer {
  let bytes: Buffer = Buffer.from(original);
  for (let left = random.pick([1, 1, 1, 2, 3]); left > 0; left--) bytes = changeOnce(random, bytes);
  return bytes;
}

function changeOnce(random: Random, bytes: Buffer): Buffer {
  if (bytes.length < 4) return Buffer.concat([bytes, random.bytes(1 + random.below(4))]);
  const at = random.below(bytes.length);
  const end = at + 1 + random.below(12);
  switch (random.below(10)) {
    case 0:
      return bytes.subarray(0, at);
    case 1:
      return Buffer.concat([bytes.subarray(0, at), bytes.subarray(end)]);
    case 2:
      return Buffer.concat([bytes.subarray(0, end), bytes.subarray(at)]);
    case 3:
      return Buffer.concat([bytes.subarray(0, at), random.bytes(end - at), bytes.subarray(at)]);
    case 4:
      bytes.writeUInt32BE(random.pick(TELLING_LENGTHS), Math.min(at, bytes.length - 4));
      return bytes;
    case 5:
      bytes[at] += random.pick([1, -1]);
      return bytes;
    case 6:
    case 7:
      bytes[at] = random.pick(TELLING_BYTES);
      return bytes;
    default:
      bytes[at] ^= 1 << random.below(8);
      return bytes;
  }
}

/** The same bytes as separate reads. */
export function split(random: Random, bytes: Buffer): Buffer[] {
  const longest = Math.max(random.pick([1, 8, 64, bytes.length, Number.MAX_SAFE_INTEGER]), bytes.length >> 4);
  const reads: Buffer[] = [];
  for (let at = 0; at < bytes.length; ) {
    const end = at + 1 + random.below(longest);
    reads.push(bytes.subarray(at, end));
    at = end;
  }
  return reads;
}
