import { Chunk, EMPTY_CHUNK } from '../base/chunk.js';
import type { Content } from './content.js';
import { HeaderEdit } from './header-edit.js';
import type { Literal } from './literal.js';
import { Message } from './message.js';
import { FLAGS_SIZE, flagOf, type Property } from './properties.js';
import { LENGTH_SIZE, Tag, writeNumber } from './raw-fields.js';

const SLAB_SIZE = 16 * 1024;
/** An empty exchange and routing key, and no property. */
const BARE_HEAD_SIZE = 2 + FLAGS_SIZE;

/**
 * Makes copies of messages with one property changed, byte by byte and one at a time: `begin`, the
 * address, `beginProperty`, its new value, `finish`. Small ones share a buffer, as those of a read do.
 */
export class MessageEditor {
  private slab = EMPTY_CHUNK;
  private slabUsed = 0;
  private out = EMPTY_CHUNK;
  private at = 0;
  private start = 0;
  private propertiesStart = 0;

  clone(source: Content): Message {
    this.begin(source, 0).keepAddress(source);
    this.propertiesStart = this.at;
    return this.finishFrom(source, source.propertiesStart);
  }

  /** From an address, properties and a body that lie apart. */
  join(
    address: Chunk,
    addressSize: number,
    properties: Chunk,
    body: Chunk,
    start: number,
    end: number,
  ): Message {
    const propertiesSize = properties.bytes.length;
    this.reserve(addressSize + propertiesSize + end - start).copy(address, 0, addressSize);
    this.propertiesStart = this.at;
    const bodyStart = this.copy(properties, 0, propertiesSize).at;
    return this.copy(body, start, end).seal(bodyStart);
  }

  /** A message with an empty address and no properties, whose body is this Latin-1 text. */
  bare(body: string): Message {
    const { out, start } = this.reserve(BARE_HEAD_SIZE + body.length);
    const bodyStart = start + BARE_HEAD_SIZE;
    out.view.setUint32(start, 0);
    this.at = bodyStart + out.bytes.write(body, bodyStart, 'latin1');
    this.propertiesStart = bodyStart - FLAGS_SIZE;
    return this.seal(bodyStart);
  }

  withText(source: Content, property: Property, text: Literal): Message {
    this.begin(source, text.size).keepAddress(source).beginProperty(source, property);
    return this.literal(text).finish(source, property);
  }

  withNumberHeader(source: Content, name: Literal, value: number): Message {
    return this.withHeaders(source, new HeaderEdit([name], [value]));
  }

  withoutHeader(source: Content, name: Literal): Message {
    return this.withHeaders(source, new HeaderEdit([name], []));
  }

  withHeaders(source: Content, edit: HeaderEdit): Message {
    this.begin(source, edit.mostAdded).keepAddress(source);
    this.propertiesStart = this.at;
    this.at = edit.writeProperties(source, this.out, this.at);
    return this.finishFrom(source, source.propertiesEnd);
  }

  begin(source: Content, mostAdded: number): this {
    return this.reserve(source.size + mostAdded);
  }

  private reserve(size: number): this {
    const isSmall = size <= SLAB_SIZE / 4;
    if (isSmall && this.slabUsed + size > this.slab.bytes.length) {
      this.slab = Chunk.allocate(SLAB_SIZE);
      this.slabUsed = 0;
    }
    this.out = isSmall ? this.slab : Chunk.allocate(size);
    this.at = this.start = isSmall ? this.slabUsed : 0;
    return this;
  }

  keepAddress({ chunk, addressStart, addressEnd }: Content): this {
    return this.copy(chunk, addressStart, addressEnd);
  }

  /** Ends the address, and copies the properties that come before this one. */
  beginProperty(source: Content, property: Property): this {
    const { chunk, propertiesStart } = source;
    this.propertiesStart = this.at;
    this.out.view.setUint16(this.at, source.propertyFlags | flagOf(property));
    this.at += FLAGS_SIZE;
    return this.copy(chunk, propertiesStart + FLAGS_SIZE, source.offsetOf(property));
  }

  /** Copies the properties after `property`, less a later one that is `dropped`, and the body. */
  finish(source: Content, property: Property, dropped?: Property): Message {
    const { out, propertiesStart } = this;
    let rest = source.offsetOf(property + 1);
    if (dropped !== undefined && source.has(dropped)) {
      out.view.setUint16(propertiesStart, out.view.getUint16(propertiesStart) ^ flagOf(dropped));
      this.copy(source.chunk, rest, source.offsetOf(dropped));
      rest = source.offsetOf(dropped + 1);
    }
    return this.finishFrom(source, rest);
  }

  copy(chunk: Chunk, start: number, end: number): this {
    this.at = chunk.copyTo(start, end, this.out, this.at);
    return this;
  }

  literal(literal: Literal): this {
    return this.copy(literal, 0, literal.size);
  }

  /** A 64-bit field value. */
  number(tag: number, value: number): this {
    this.at = writeNumber(this.out, this.at, tag, value);
    return this;
  }

  /** The short string at `at`, as a field value. */
  shortTextAsValue(chunk: Chunk, at: number): this {
    const value = this.open(Tag.text);
    return this.copy(chunk, at + 1, chunk.afterShortText(at)).close(value);
  }

  /** Starts a table, array or text, whose length comes first. Returns the mark that `close` takes to fill that in. */
  open(tag?: number): number {
    if (tag !== undefined) this.out.view.setUint8(this.at++, tag);
    this.at += LENGTH_SIZE;
    return this.at;
  }

  close(mark: number): this {
    this.out.view.setUint32(mark - LENGTH_SIZE, this.at - mark);
    return this;
  }

  private finishFrom(source: Content, rest: number): Message {
    const bodyStart = this.copy(source.chunk, rest, source.propertiesEnd).at;
    return this.copy(source.chunk, source.bodyStart, source.bodyEnd).seal(bodyStart);
  }

  private seal(bodyStart: number): Message {
    const { out, start, propertiesStart, at: end } = this;
    if (out === this.slab) this.slabUsed = end;
    this.out = EMPTY_CHUNK;
    return new Message(out, start, propertiesStart, propertiesStart, bodyStart, bodyStart, end).inspect();
  }
}
