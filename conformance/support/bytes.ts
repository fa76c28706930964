const WIDTHS = {
  UInt8: 1,
  Int8: 1,
  UInt16BE: 2,
  Int16BE: 2,
  UInt32BE: 4,
  Int32BE: 4,
  FloatBE: 4,
  DoubleBE: 8,
  BigInt64BE: 8,
  BigUInt64BE: 8,
};

export type NumberType = keyof typeof WIDTHS;

export function number(type: NumberType, value: number | bigint) {
  const bytes = Buffer.alloc(WIDTHS[type]);
  bytes[`write${type}`](type.startsWith('Big') ? BigInt(value) : value);
  return bytes;
}

export const octet = (value) => number('UInt8', value);
export const short = (value) => number('UInt16BE', value);
export const long = (value) => number('UInt32BE', value);
export const longlong = (value) => number('BigUInt64BE', value);
export const shortstr = (text) => Buffer.concat([octet(Buffer.byteLength(text)), Buffer.from(text)]);
export const longstr = (text) => Buffer.concat([long(Buffer.byteLength(text)), Buffer.from(text)]);

/** Throws on a read past the end, so a short frame from the broker fails the test. */
export class Reader {
  #rest: Buffer;

  constructor(bytes: Buffer) {
    this.#rest = bytes;
  }

  get done() {
    return this.#rest.length === 0;
  }

  take(length = this.#rest.length) {
    if (length > this.#rest.length) throw new Error(`wanted ${length} bytes, found ${this.#rest.length}`);
    const taken = this.#rest.subarray(0, length);
    this.#rest = this.#rest.subarray(length);
    return taken;
  }

  number(type: NumberType) {
    return Number(this.take(WIDTHS[type])[`read${type}`]());
  }

  /** The bytes behind a 32-bit length. */
  sized() {
    return this.take(this.long());
  }

  octet() {
    return this.number('UInt8');
  }

  short() {
    return this.number('UInt16BE');
  }

  long() {
    return this.number('UInt32BE');
  }

  longlong() {
    return this.number('BigUInt64BE');
  }

  shortstr() {
    return this.take(this.octet()).toString();
  }

  longstr() {
    return this.sized().toString();
  }
}
