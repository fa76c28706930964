// Between a frame's headers and a message's properties, as RabbitMQ maps them.

import { ByteWriter } from '../../base/byte-writer.js';
import type { Content } from '../../message/content.js';
import {
  FLAGS_SIZE,
  firstProperty,
  flagOf,
  PERSISTENT_MODE,
  Property,
  skipProperty,
} from '../../message/properties.js';
import { afterValue, hasTag, LENGTH_SIZE, Tag, VALUE_HEAD_SIZE, valueAt } from '../../message/raw-fields.js';
import { REPLY_QUEUE, shortText } from './destinations.js';
import type { FrameWriter } from './frame-writer.js';
import { flag, type HeaderMap, wholeNumber } from './headers.js';

/** By property. The headers table and the cluster id have no header. */
const NAMES = [
  'content-type',
  'content-encoding',
  undefined,
  'persistent',
  'priority',
  'correlation-id',
  'reply-to',
  'expiration',
  'amqp-message-id',
  'timestamp',
  'type',
  'user-id',
  'app-id',
];

/** They belong to one frame, and not to its message. */
export const OF_FRAME = ['receipt', 'transaction', 'content-length'];
const OF_BROKER = [...OF_FRAME, 'destination', 'subscription', 'message-id', 'ack', 'redelivered'];

/** The property flag that each name sets. Any other name is a field of the headers table. */
const FLAGS = new Map([
  ...OF_BROKER.map((name) => [name, 0] as const),
  ...NAMES.flatMap((name, property) => (name ? [[name, flagOf(property as Property)] as const] : [])),
]);

/**
 * Writes the wire form in one pass, since it runs for each SEND whose headers differ from the last one's.
 * Building a `Properties` takes twice as long.
 * @param replyTo the queue for replies, in place of the header's text
 */
export function encodeProperties(headers: HeaderMap, replyTo: string | undefined): Buffer {
  let flags = 0;
  for (const name of headers.keys()) flags |= FLAGS.get(name) ?? flagOf(Property.headers);
  if (!flag(headers, 'persistent')) flags &= ~flagOf(Property.deliveryMode);
  const out = new ByteWriter().uint16(flags);
  for (; flags !== 0; flags ^= flagOf(firstProperty(flags))) {
    const property = firstProperty(flags);
    const name = NAMES[property] as string;
    if (property === Property.headers) writeFields(headers, out);
    else if (property === Property.deliveryMode) out.uint8(PERSISTENT_MODE);
    else if (property === Property.priority) out.uint8(wholeNumber(headers, name, 255) as number);
    else if (property === Property.timestamp)
      out.uint64(wholeNumber(headers, name, Number.MAX_SAFE_INTEGER) as number);
    else
      out.shortText(shortText(name, (property === Property.replyTo ? replyTo : headers.get(name)) as string));
  }
  return out.finish();
}

function writeFields(headers: HeaderMap, out: ByteWriter): void {
  const start = out.beginLong();
  for (const [name, text] of headers)
    if (!FLAGS.has(name)) out.shortText(shortText("a header's name", name)).uint8(Tag.text).longText(text);
  out.endLong(start);
}

export function writeProperties(content: Content, out: FrameWriter): void {
  const { chunk, propertiesEnd } = content;
  let at = content.propertiesStart + FLAGS_SIZE;
  for (let flags = content.propertyFlags; flags !== 0; flags ^= flagOf(firstProperty(flags))) {
    const property = firstProperty(flags);
    const name = NAMES[property];
    const after = skipProperty(property, chunk, at, propertiesEnd);
    if (property === Property.headers) writeHeaders(content, at + LENGTH_SIZE, after, out);
    else if (property === Property.deliveryMode) {
      if (chunk.view.getUint8(at) === PERSISTENT_MODE) out.line('persistent', 'true');
    } else if (property === Property.priority) out.line('priority', `${chunk.view.getUint8(at)}`);
    else if (property === Property.timestamp) out.line('timestamp', `${chunk.readUint64(at)}`);
    else if (property === Property.replyTo) out.line('reply-to', replyDestination(chunk.shortTextAt(at)));
    else if (name) out.lineOfBytes(name, chunk, at + 1, after);
    at = after;
  }
}

/** Tables and arrays have no form in STOMP, and are left out. */
function writeHeaders({ chunk }: Content, start: number, end: number, out: FrameWriter): void {
  for (let at = start; at < end; ) {
    const name = chunk.shortTextAt(at);
    const value = chunk.afterShortText(at);
    at = afterValue(chunk, value);
    if (name === '' || FLAGS.has(name)) continue;
    if (hasTag(chunk, value, Tag.text)) out.lineOfBytes(name, chunk, value + VALUE_HEAD_SIZE, at);
    else out.line(name, valueAt(chunk, value).asScalarText());
  }
}

function replyDestination(replyTo: string): string {
  return replyTo.startsWith('/') ? replyTo : REPLY_QUEUE + replyTo.replaceAll('/', '%2F');
}
