import { Chunk, EMPTY_CHUNK } from '../../base/chunk.js';

const LARGEST_KEPT = 2048;

/** A cache of one entry, keyed by bytes: what was parsed from the previous message's address or properties. */
export class LastSeen<Value> {
  private bytes = EMPTY_CHUNK;
  private size = -1;
  private value: Value | undefined = undefined;

  get(chunk: Chunk, start: number, end: number): Value | undefined {
    return end - start === this.size && chunk.equals(start, end, this.bytes, 0) ? this.value : undefined;
  }

  set(chunk: Chunk, start: number, end: number, value: Value): Value {
    const size = end - start;
    if (size > LARGEST_KEPT) return value;
    if (size > this.bytes.bytes.length) this.bytes = Chunk.allocate(size * 2);
    this.size = chunk.copyTo(start, end, this.bytes, 0);
    this.value = value;
    return value;
  }

  forget(): void {
    this.size = -1;
  }
}
