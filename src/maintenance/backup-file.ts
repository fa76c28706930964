// A backup is a first line, then frames. A frame is the lengths of a key and a value (uint32 each),
// the key and the value, which has its checksum as in the database. See docs/storage-format.md.
import { open } from 'node:fs/promises';
import { ByteWriter } from '../base/byte-writer.js';
import { FORMAT_VERSION, READABLE_FORMATS } from '../storage/folder/folder-layout.js';
import { jsonPut, type Put, parseJson, verified } from '../storage/level/checksum.js';

const firstLine = (format: number): Buffer => Buffer.from(`leveret backup, format ${format}\n`);
const FIRST_LINE = firstLine(FORMAT_VERSION);
/** No database has a key that starts with a zero byte. */
const DATABASE_KEY = Buffer.from('\0database');
const END_KEY = Buffer.from('\0end');
const DATABASE_PATH = /^(catalog|vhosts\/[\w-]+\/durable)$/;

interface Snapshot {
  /** Within the data folder. */
  path: string;
  entries: AsyncIterable<[key: Buffer, value: Buffer]> | [key: Buffer, value: Buffer][];
}

function frame({ key, value }: Pick<Put, 'key' | 'value'>): Buffer {
  return new ByteWriter(8 + key.length + value.length)
    .uint32(key.length)
    .uint32(value.length)
    .raw(key)
    .raw(value)
    .finish();
}

export async function* encodeBackup(snapshots: readonly Snapshot[]): AsyncGenerator<Buffer> {
  let count = 0;
  yield FIRST_LINE;
  for (const { path, entries } of snapshots) {
    yield frame(jsonPut(DATABASE_KEY, path));
    for await (const [key, value] of entries) {
      count++;
      yield frame({ key, value: verified(key, value) });
    }
  }
  yield frame(jsonPut(END_KEY, count));
}

/** Gives the path of each database, and after it that database's records. Throws if the file is not whole. */
export async function* readBackup(path: string): AsyncGenerator<string | Put> {
  const file = await open(path, 'r');
  try {
    let left = (await file.stat()).size;
    const take = async (length: number): Promise<Buffer> => {
      left -= length;
      if (left < 0) throw new Error('it is cut short or damaged');
      return (await file.read(Buffer.allocUnsafe(length), 0, length)).buffer;
    };
    const first = await take(Math.min(left, FIRST_LINE.length));
    if (!READABLE_FORMATS.some((format) => firstLine(format).equals(first))) {
      throw new Error(`it is not a Leveret backup of format 1 to ${FORMAT_VERSION}`);
    }
    for (let count = 0; ; ) {
      const lengths = await take(8);
      const keyLength = lengths.readUInt32BE(0);
      const bytes = await take(keyLength + lengths.readUInt32BE(4));
      const key = bytes.subarray(0, keyLength);
      const value = verified(key, bytes.subarray(keyLength));
      if (key.equals(END_KEY)) {
        if (parseJson(value) !== count) throw new Error('records are missing from it');
        return;
      }
      if (!key.equals(DATABASE_KEY)) {
        count++;
        yield { type: 'put', key, value };
      } else if (DATABASE_PATH.test(parseJson(value))) yield parseJson<string>(value);
      else throw new Error('it names a database outside a data folder');
    }
  } finally {
    await file.close();
  }
}
