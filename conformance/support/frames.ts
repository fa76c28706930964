import { longlong, longstr, octet, Reader, short } from './bytes.ts';
import { decodeMethod, encodeMethod } from './methods.ts';
import { encodeProperties } from './properties.ts';

export const PROTOCOL_HEADER = Buffer.from('AMQP\x00\x00\x09\x01');
export const FRAME = { method: 1, header: 2, body: 3, heartbeat: 8 };
export const FRAME_OVERHEAD = 8;
const FRAME_END = 0xce;
const BASIC_CLASS = 60;
const WITH_CONTENT = ['basic.deliver', 'basic.get-ok', 'basic.return'];

export function frame(type: number, channel: number, payload: Buffer | string = '', end = FRAME_END) {
  return Buffer.concat([octet(type), short(channel), longstr(payload), octet(end)]);
}

export const methodFrame = (channel, method, fields?) =>
  frame(FRAME.method, channel, encodeMethod(method, fields));
export const bodyFrame = (channel, body) => frame(FRAME.body, channel, body);
export const heartbeatFrame = (channel = 0) => frame(FRAME.heartbeat, channel);

/** `properties` is an object, or the bytes to send. */
export function headerFrame(channel: number, bodySize: number, properties = {}) {
  const bytes = Buffer.isBuffer(properties) ? properties : encodeProperties(properties);
  return frame(
    FRAME.header,
    channel,
    Buffer.concat([short(BASIC_CLASS), short(0), longlong(bodySize), bytes]),
  );
}

/** Turns the broker's bytes into commands: a method, with its content if it has any. Throws on bad framing. */
export class CommandParser {
  #pending = Buffer.alloc(0);
  readonly #incomplete = new Map();

  *push(chunk: Buffer) {
    this.#pending = Buffer.concat([this.#pending, chunk]);
    while (this.#pending.length >= FRAME_OVERHEAD) {
      if (this.#pending.length < this.#pending.readUInt32BE(3) + FRAME_OVERHEAD) return;
      const reader = new Reader(this.#pending);
      const [type, channel, payload] = [reader.octet(), reader.short(), reader.sized()];
      if (reader.octet() !== FRAME_END) throw new Error('bad frame end');
      this.#pending = reader.take();
      const command = this.#assemble(type, channel, payload);
      if (command) yield { channel, ...command };
    }
  }

  #assemble(type: number, channel: number, payload: Buffer) {
    if (type === FRAME.heartbeat) return { method: 'heartbeat' };
    const command = this.#incomplete.get(channel);
    const due = !command ? FRAME.method : command.rawProperties ? FRAME.body : FRAME.header;
    if (type !== due) throw new Error(`frame of type ${type} on channel ${channel}, where ${due} was due`);

    if (type === FRAME.method) {
      const method = decodeMethod(payload);
      if (!WITH_CONTENT.includes(method.method)) return method;
      this.#incomplete.set(channel, { ...method, bodyFrames: [] });
      return;
    }
    if (type === FRAME.header) {
      const reader = new Reader(payload);
      if (reader.short() !== BASIC_CLASS || reader.short() !== 0) throw new Error('bad content header');
      command.bodySize = reader.longlong();
      command.rawProperties = reader.take();
    } else {
      command.bodyFrames.push(payload);
    }
    if (command.bodyFrames.reduce((sum, part) => sum + part.length, 0) < command.bodySize) return;
    this.#incomplete.delete(channel);
    return { ...command, body: Buffer.concat(command.bodyFrames).toString() };
  }
}
