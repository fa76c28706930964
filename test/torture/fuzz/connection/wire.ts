import assert from 'node:assert/strict';
import { Duplex } from 'node:stream';
import { decodeMethod } from '../../../../src/protocols/amqp/codec/method-codec.js';
import { BODY, cutFrames, encodeFrames, type Frame, HEADER, METHOD, NOTHING } from '../inputs/frames.js';

const WITH_CONTENT = ['basic.deliver', 'basic.get-ok', 'basic.return'];

/** A client's end of a connection in memory. It checks that all the broker sends is well formed. */
export class Wire {
  /** Gets each method, once its content, if any, has arrived. */
  onMethod = (_channel: number, _name: string, _fields, _body?: Buffer): void => {};
  /** What the broker is given. Like a socket, it closes when either side ends. */
  readonly stream = new Duplex({
    allowHalfOpen: false,
    read() {},
    write: (bytes, _encoding, done) => {
      // Never within the broker's own write, as with a socket.
      queueMicrotask(() => this.receive(bytes));
      if (this.readsSlowly) setTimeout(done, 1);
      else done();
    },
    final: (done) => {
      queueMicrotask(() => this.end());
      done();
    },
  });
  isClosed = false;
  /** Lets the broker's output back up. */
  readsSlowly = false;

  private hasEnded = false;
  private unread: Buffer = NOTHING;
  private readonly counts = new Map<string, number>();
  private readonly contents = new Map<number, { name: string; fields; left?: number; parts: Buffer[] }>();
  private failure: unknown;
  private wake = (): void => {};

  constructor(private readonly timeoutMs: number) {
    this.stream.on('close', () => {
      this.isClosed = true;
      this.wake();
    });
  }

  send(...frames: Frame[]): void {
    this.write(encodeFrames(frames));
  }

  write(bytes: Buffer): void {
    if (!this.hasEnded && !this.stream.destroyed && bytes.length > 0) this.stream.push(bytes);
  }

  end(): void {
    if (!this.hasEnded) this.stream.push(null);
    this.hasEnded = true;
  }

  reset(): void {
    this.stream.destroy(new Error('connection reset'));
  }

  /** How many of this method have arrived. */
  count(name: string): number {
    return this.counts.get(name) ?? 0;
  }

  /** Resolves when the condition holds or the connection has closed. */
  until(what: string, condition = () => false): Promise<void> {
    return new Promise((resolve, reject) => {
      const hang = () => reject(new Error(`neither ${what} nor a close in ${this.timeoutMs} ms`));
      const timer = setTimeout(hang, this.timeoutMs);
      this.wake = () => {
        if (!this.failure && !this.isClosed && !condition()) return;
        clearTimeout(timer);
        this.wake = () => {};
        if (this.failure) reject(this.failure);
        else resolve();
      };
      this.wake();
    });
  }

  private receive(bytes: Buffer): void {
    try {
      // The answer to a wrong protocol header.
      if (this.counts.size === 0 && bytes.toString('latin1', 0, 4) === 'AMQP') return;
      const all = this.unread.length > 0 ? Buffer.concat([this.unread, bytes]) : bytes;
      const { frames, rest, isBad } = cutFrames(all, Number.POSITIVE_INFINITY);
      assert(!isBad, 'the broker sent a bad frame');
      this.unread = rest;
      for (const frame of frames) this.onFrame(frame);
    } catch (error) {
      this.failure ??= error;
    }
    this.wake();
  }

  private onFrame({ type, channel, payload }: Frame): void {
    const content = this.contents.get(channel);
    if (type === METHOD) {
      assert(!content, 'the broker sent a method in the middle of a message');
      const { name, fields } = decode(payload);
      if (WITH_CONTENT.includes(name)) this.contents.set(channel, { name, fields, parts: [] });
      else this.arrived(channel, name, fields);
    } else if (type === HEADER || type === BODY) {
      assert(content && (type === HEADER) === (content.left === undefined), 'the broker sent stray content');
      if (type === BODY) content.parts.push(payload);
      content.left = type === HEADER ? Number(payload.readBigUInt64BE(4)) : content.left - payload.length;
      assert(content.left >= 0, 'the broker sent more than it announced');
      if (content.left > 0) return;
      this.contents.delete(channel);
      this.arrived(channel, content.name, content.fields, Buffer.concat(content.parts));
    }
  }

  private arrived(channel: number, name: string, fields, body?: Buffer): void {
    this.counts.set(name, this.count(name) + 1);
    this.onMethod(channel, name, fields, body);
  }
}

/** A routing key comes back as it was published, so the text of these methods need not be UTF-8. */
function decode(payload: Buffer) {
  const id = payload.readUInt16BE(0) === 60 ? payload.readUInt16BE(2) : 0;
  if (id === 50) return { name: 'basic.return', fields: {} };
  if (id !== 60 && id !== 71) return decodeMethod(payload, 0, payload.length);
  const deliveryTag = Number(payload.readBigUInt64BE(id === 60 ? 5 + payload[4] : 4));
  return { name: id === 60 ? 'basic.deliver' : 'basic.get-ok', fields: { deliveryTag } };
}
