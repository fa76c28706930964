import { encodeMethod } from '../../../../src/protocols/amqp/codec/method-codec.js';

export const METHOD = 1;
export const HEADER = 2;
export const BODY = 3;
export const HEARTBEAT = 8;
export const NOTHING = Buffer.alloc(0);
export const NO_PROPERTIES = Buffer.alloc(2);

export interface Frame {
  type: number;
  channel: number;
  payload: Buffer;
}

export function method(channel: number, name, fields = {}): Frame {
  return { type: METHOD, channel, payload: encodeMethod(name, fields) };
}

export function header(
  channel: number,
  bodySize: number | bigint,
  properties: Buffer = NO_PROPERTIES,
): Frame {
  const payload = Buffer.concat([Buffer.of(0, 60, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), properties]);
  payload.writeBigUInt64BE(BigInt(bodySize), 4);
  return { type: HEADER, channel, payload };
}

export function body(channel: number, payload: Buffer): Frame {
  return { type: BODY, channel, payload };
}

export function encodeFrames(frames: Frame[]): Buffer {
  const bytes = Buffer.allocUnsafe(frames.reduce((size, { payload }) => size + payload.length + 8, 0));
  let at = 0;
  for (const { type, channel, payload } of frames) {
    bytes[at] = type;
    bytes.writeUInt16BE(channel, at + 1);
    bytes.writeUInt32BE(payload.length, at + 3);
    bytes.set(payload, at + 7);
    at = bytes.writeUInt8(0xce, at + 7 + payload.length);
  }
  return bytes;
}

/** The plainest way to cut frames, which shares no code with the broker's. */
export function cutFrames(bytes: Buffer, maxPayload: number) {
  const frames: Frame[] = [];
  let rest = bytes;
  while (rest.length >= 7) {
    const [type] = rest;
    const size = rest.readUInt32BE(3);
    if (![METHOD, HEADER, BODY, HEARTBEAT].includes(type) || size > maxPayload)
      return { frames, rest, isBad: true };
    if (rest.length < size + 8) break;
    if (rest[size + 7] !== 0xce) return { frames, rest, isBad: true };
    frames.push({ type, channel: rest.readUInt16BE(1), payload: rest.subarray(7, size + 7) });
    rest = rest.subarray(size + 8);
  }
  return { frames, rest, isBad: false };
}
