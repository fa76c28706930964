import { BrokerError } from './errors.js';

/** Reads big-endian values in turn, and refuses to pass the end. */
export class ByteReader {
  constructor(
    private readonly bytes: Buffer,
    private at = 0,
    private readonly end = bytes.length,
  ) {}

  get isDone(): boolean {
    return this.at >= this.end;
  }

  uint8(): number {
    return this.bytes.readUInt8(this.advance(1));
  }

  uint16(): number {
    return this.bytes.readUInt16BE(this.advance(2));
  }

  uint32(): number {
    return this.bytes.readUInt32BE(this.advance(4));
  }

  uint64(): number {
    return this.uint32() * 2 ** 32 + this.uint32();
  }

  double(): number {
    return this.bytes.readDoubleBE(this.advance(8));
  }

  /** A view, not a copy. */
  take(length: number): Buffer {
    return this.bytes.subarray(this.advance(length), this.at);
  }

  shortBytes(): Buffer {
    return this.take(this.uint8());
  }

  longBytes(): Buffer {
    return this.take(this.uint32());
  }

  private advance(length: number): number {
    const start = this.at;
    if (length > this.end - start)
      throw new BrokerError('FRAME_ERROR', 'a field runs past the end of its frame');
    this.at += length;
    return start;
  }
}
