import type { Chunk } from '../../base/chunk.js';
import type { BrokerError } from '../../base/errors.js';
import type { Content } from '../../message/content.js';
import { Literal } from '../../message/literal.js';
import { OutputBuffer } from '../common/output-buffer.js';
import { VERSIONS, type Version } from './frame-reader.js';
import { writeProperties } from './properties.js';

export type Headers = Iterable<readonly [name: string, value: string | undefined]>;

const ESCAPES: Record<string, string> = {
  '\n': '\\n',
  '\r': '\\r',
  ':': '\\c',
  '\\': '\\\\',
  '\0': '\ufffd',
};
/** 1.0 has no escapes, but a line break in a header would let its sender forge others. No version has one for NUL. */
const TO_ESCAPE: Record<Version, RegExp> = { '1.0': /[\n\0]/g, '1.1': /[\n:\\\0]/g, '1.2': /[\n\r:\\\0]/g };

const text = (characters: string) => new Literal(Buffer.from(characters));
const NEW = text('\nredelivered:false\ncontent-length:');
const REDELIVERED = text('\nredelivered:true\ncontent-length:');
const LINE_END = Buffer.from('\n');
const MOST_DIGITS = 16;
const LF = 0x0a;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const NOT_PLAIN = -1;

/** ASCII that no version escapes. */
function isPlain(code: number): boolean {
  return code >= 0x20 && code < 0x80 && code !== COLON && code !== BACKSLASH;
}

/** The parts of a MESSAGE's head that a subscription encodes once. The delivery tag is written after each. */
export interface MessageStart {
  upToId: Chunk;
  upToAck: Chunk | undefined;
}

export class FrameWriter extends OutputBuffer {
  version: Version = '1.0';

  heartbeat(): void {
    this.raw(LINE_END);
  }

  /** Each line starts with its line break. Those without a value are left out. */
  lines(headers: Headers): string {
    let lines = '';
    for (const [name, value] of headers)
      if (value !== undefined)
        lines += `\n${this.escaped(name).replaceAll(':', '\\c')}:${this.escaped(value)}`;
    return lines;
  }

  /** Writes one header line, straight into the buffer if it is ASCII that needs no escape. */
  line(name: string, value: string | undefined): void {
    if (value === undefined) return;
    this.makeRoom(name.length + value.length + 2);
    const afterName = this.writePlain(LF, name, this.at);
    const end = afterName === NOT_PLAIN ? NOT_PLAIN : this.writePlain(COLON, value, afterName);
    if (end === NOT_PLAIN) this.write(this.lines([[name, value]]));
    else this.advanceTo(end);
  }

  lineOfBytes(name: string, chunk: Chunk, start: number, end: number): void {
    let at = start;
    while (at < end && isPlain(chunk.view.getUint8(at))) at++;
    this.line(name, at < end ? chunk.bytes.toString('utf8', start, end) : '');
    if (at === end) this.body(chunk, start, end);
  }

  frame(command: string, headers: Headers, body = ''): void {
    this.write(`${command}${this.lines(headers)}\n\n${body}\0\n`);
  }

  receipt(id: string): void {
    this.write(`RECEIPT\nreceipt-id:${this.escaped(id)}\n\n\0\n`);
  }

  error({ reply, message }: BrokerError, receipt?: string): void {
    const body = `${message.replaceAll('\0', '')}\n`;
    const headers = {
      message: `${reply} - ${message.slice(0, 200)}`,
      'receipt-id': receipt,
      version: VERSIONS.join(),
      'content-type': 'text/plain',
      'content-length': `${Buffer.byteLength(body)}`,
    };
    this.frame('ERROR', Object.entries(headers), body);
  }

  message(
    { upToId, upToAck }: MessageStart,
    tag: number,
    isRedelivered: boolean,
    destination: Chunk,
    content: Content,
  ): void {
    const parts = upToId.bytes.length + (upToAck?.bytes.length ?? 0) + destination.bytes.length;
    this.makeRoom(parts + REDELIVERED.size + 3 * MOST_DIGITS);
    let at = this.digits(tag, this.copy(upToId, this.at));
    if (upToAck) at = this.digits(tag, this.copy(upToAck, at));
    at = this.digits(content.bodySize, this.copy(isRedelivered ? REDELIVERED : NEW, at));
    this.advanceTo(this.copy(destination, at));
    writeProperties(content, this);
    this.endWith(0x0a0a);
    this.body(content.chunk, content.bodyStart, content.bodyEnd);
    this.endWith(0x000a);
  }

  private escaped(value: string): string {
    return value.replace(TO_ESCAPE[this.version], (character) => ESCAPES[character] as string);
  }

  private write(characters: string): void {
    this.makeRoom(characters.length * 3);
    this.advanceTo(this.at + this.buffer.bytes.write(characters, this.at));
  }

  private copy(part: Chunk, at: number): number {
    return part.copyTo(0, part.bytes.length, this.buffer, at);
  }

  private endWith(twoBytes: number): void {
    this.makeRoom(2);
    this.buffer.view.setUint16(this.at, twoBytes);
    this.advanceTo(this.at + 2);
  }

  /** Writes `mark` and the text, and returns the offset after them, or `NOT_PLAIN` if it needs encoding. */
  private writePlain(mark: number, characters: string, start: number): number {
    const { view } = this.buffer;
    view.setUint8(start, mark);
    for (let index = 0; index < characters.length; index++) {
      if (!isPlain(characters.charCodeAt(index))) return NOT_PLAIN;
      view.setUint8(start + 1 + index, characters.charCodeAt(index));
    }
    return start + 1 + characters.length;
  }

  private digits(value: number, start: number): number {
    let end = start + 1;
    for (let limit = 10; limit <= value; limit *= 10) end++;
    for (let at = end - 1, rest = value; at >= start; at--, rest = Math.floor(rest / 10))
      this.buffer.view.setUint8(at, 0x30 + (rest % 10));
    return end;
  }
}
