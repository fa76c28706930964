// Messages as the API takes and gives them.
import { isUtf8 } from 'node:buffer';
import { z } from 'zod';
import { integer, objectOrEmptyList, shortText, table } from '../../definitions/shapes.js';
import type { Content } from '../../message/content.js';
import { type Json, tableFromJson, tableToJson } from '../../message/field-json.js';
import { Properties, Property, TEXT_PROPERTIES } from '../../message/properties.js';

type TextName = keyof typeof TEXT_PROPERTIES;
const TEXT_NAMES = Object.keys(TEXT_PROPERTIES) as TextName[];

const NUMBERS = {
  delivery_mode: Property.deliveryMode,
  priority: Property.priority,
  timestamp: Property.timestamp,
};

const optionalText = shortText.optional();
const octet = integer.pipe(z.int().min(0).max(255)).optional();

export const propertiesShape = objectOrEmptyList(
  z.object({
    ...(Object.fromEntries(TEXT_NAMES.map((name) => [name, optionalText])) as Record<
      TextName,
      typeof optionalText
    >),
    headers: table.optional(),
    delivery_mode: octet,
    priority: octet,
    timestamp: integer.pipe(z.int().min(0)).optional(),
  }),
);

export function propertiesFrom(json: z.output<typeof propertiesShape>): Properties {
  const properties = new Properties();
  for (const name of TEXT_NAMES) {
    const text = json[name];
    if (text !== undefined) properties.setText(TEXT_PROPERTIES[name], text);
  }
  if (json.headers) properties.setHeaders(tableFromJson(json.headers));
  if (json.delivery_mode !== undefined) properties.setOctet(Property.deliveryMode, json.delivery_mode);
  if (json.priority !== undefined) properties.setOctet(Property.priority, json.priority);
  if (json.timestamp !== undefined) properties.setTimestamp(json.timestamp);
  return properties;
}

export interface PayloadOptions {
  encoding: 'auto' | 'base64';
  truncate?: number;
}

/** An item of a get or a browse. Only a browse has `enqueued_at`. */
export type MessageView = ReturnType<typeof messageView> & { enqueued_at?: string };

export function messageView(content: Content, redelivered: boolean, { encoding, truncate }: PayloadOptions) {
  const body = content.body();
  const shown = body.subarray(0, truncate);
  const isText = encoding === 'auto' && isUtf8(body) && !isCostlyAsText(shown);
  return {
    exchange: content.exchange(),
    routing_key: content.routingKey(),
    redelivered,
    properties: propertiesView(content.properties()),
    payload_bytes: content.bodySize,
    payload_encoding: isText ? ('string' as const) : ('base64' as const),
    // As a stream, the decoder holds back a character that truncating has cut in two.
    payload: isText
      ? new TextDecoder('utf-8', { ignoreBOM: true }).decode(shown, { stream: true })
      : shown.toString('base64'),
  };
}

/** JSON takes six characters for a control character, which a large body of zeros would turn into a stall. */
function isCostlyAsText(bytes: Buffer): boolean {
  return bytes.length > 16 * 1024 && /[^\t\n\r -\xff]/.test(bytes.toString('latin1'));
}

type PropertiesView = Record<string, Json> & { message_id?: string; headers?: Record<string, Json> };

/** RabbitMQ gives an empty list where there are no properties. */
function propertiesView(properties: Properties): PropertiesView {
  const entries = [
    ...Object.entries(TEXT_PROPERTIES).map(([name, property]) => [name, properties.text(property)]),
    ...Object.entries(NUMBERS).map(([name, property]) => [name, properties.number(property)]),
    ['headers', properties.has(Property.headers) ? tableToJson(properties.headers) : undefined],
  ].filter(([, value]) => value !== undefined);
  const view: object = entries.length === 0 ? [] : Object.fromEntries(entries);
  return view as PropertiesView;
}
