import { ByteWriter } from '../base/byte-writer.js';
import type { Chunk } from '../base/chunk.js';
import { BrokerError } from '../base/errors.js';
import { FieldTable } from './field-table.js';

/** The properties of the basic class, numbered in wire order. */
export const Property = {
  contentType: 0,
  contentEncoding: 1,
  headers: 2,
  deliveryMode: 3,
  priority: 4,
  correlationId: 5,
  replyTo: 6,
  expiration: 7,
  messageId: 8,
  timestamp: 9,
  type: 10,
  userId: 11,
  appId: 12,
  clusterId: 13,
} as const;
export type Property = (typeof Property)[keyof typeof Property];

/** Those that are text, by their names in RabbitMQ's JSON. */
export const TEXT_PROPERTIES = {
  content_type: Property.contentType,
  content_encoding: Property.contentEncoding,
  correlation_id: Property.correlationId,
  reply_to: Property.replyTo,
  expiration: Property.expiration,
  message_id: Property.messageId,
  type: Property.type,
  user_id: Property.userId,
  app_id: Property.appId,
  cluster_id: Property.clusterId,
};

export const PERSISTENT_MODE = 2;
export const FLAGS_SIZE = 2;
/** What fits a content header in the largest frame. */
export const LARGEST_PROPERTIES = 128 * 1024 - 20;
const PROPERTY_BITS = 0xfffc;

/** The property that the highest set bit of a flags word stands for. */
export function firstProperty(flags: number): Property {
  return (Math.clz32(flags) - 16) as Property;
}

export function flagOf(property: Property): number {
  return 0x8000 >> property;
}

export function malformedProperties(): BrokerError {
  return new BrokerError('SYNTAX_ERROR', 'malformed message properties');
}

export function readFlags(chunk: Chunk, start: number, end: number): number {
  if (end - start < FLAGS_SIZE) throw malformedProperties();
  const flags = chunk.view.getUint16(start);
  if ((flags & ~PROPERTY_BITS) !== 0) throw malformedProperties();
  return flags;
}

/** The offset after the property that starts at `at`. */
export function skipProperty(property: Property, chunk: Chunk, at: number, end: number): number {
  if (at + (property === Property.headers ? 4 : 1) > end) throw malformedProperties();
  let after: number;
  if (property === Property.headers) after = at + 4 + chunk.view.getUint32(at);
  else if (property === Property.deliveryMode || property === Property.priority) after = at + 1;
  else if (property === Property.timestamp) after = at + 8;
  else after = chunk.afterShortText(at);
  if (after > end) throw malformedProperties();
  return after;
}

/** A message's properties, taken apart for editing. Those left alone keep their exact bytes. */
export class Properties {
  private readonly parts: (Buffer | undefined)[] = [];

  static decode(chunk: Chunk, start: number, end: number): Properties {
    const properties = new Properties();
    let at = start + FLAGS_SIZE;
    for (let flags = readFlags(chunk, start, end); flags !== 0; ) {
      const property = firstProperty(flags);
      const after = skipProperty(property, chunk, at, end);
      properties.parts[property] = chunk.bytes.subarray(at, after);
      flags ^= flagOf(property);
      at = after;
    }
    return properties;
  }

  get headers(): FieldTable {
    const part = this.parts[Property.headers];
    return part ? FieldTable.decode(part.subarray(4)) : FieldTable.EMPTY;
  }

  setHeaders(headers: FieldTable): this {
    this.parts[Property.headers] = new ByteWriter().longBytes(headers.encode()).finish();
    return this;
  }

  text(property: Property): string | undefined {
    return this.parts[property]?.toString('utf8', 1);
  }

  setText(property: Property, text: string): this {
    this.parts[property] = new ByteWriter().shortText(text).finish();
    return this;
  }

  bytes(property: Property): Buffer | undefined {
    return this.parts[property]?.subarray(1);
  }

  setBytes(property: Property, bytes: Buffer): this {
    this.parts[property] = new ByteWriter().shortBytes(bytes).finish();
    return this;
  }

  setOctet(property: Property, value: number): this {
    this.parts[property] = Buffer.of(value);
    return this;
  }

  /** Delivery mode, priority or timestamp. */
  number(property: Property): number | undefined {
    const part = this.parts[property];
    return part && (part.length === 1 ? part.readUInt8() : Number(part.readBigUInt64BE()));
  }

  setTimestamp(seconds: number): this {
    this.parts[Property.timestamp] = new ByteWriter().uint64(seconds).finish();
    return this;
  }

  has(property: Property): boolean {
    return this.parts[property] !== undefined;
  }

  remove(property: Property): this {
    this.parts[property] = undefined;
    return this;
  }

  encode(): Buffer {
    const flags = this.parts.reduce((all, part, index) => (part ? all | flagOf(index as Property) : all), 0);
    const writer = new ByteWriter().uint16(flags);
    for (const part of this.parts) if (part) writer.raw(part);
    return writer.finish();
  }
}
