import { Reader, short } from './bytes.ts';
import { ENCODERS, parseFields } from './methods.ts';
import { decodeTable } from './tables.ts';

const PROPERTIES = parseFields(`
  contentType contentEncoding headers:table deliveryMode:octet priority:octet correlationId replyTo
  expiration messageId timestamp:longlong type userId appId clusterId
`).map((property, index) => ({ ...property, flag: 0x8000 >> index }));

/** The flags word and the values, as they stand in a header frame. */
export function encodeProperties(values) {
  const present = PROPERTIES.filter(({ name }) => values[name] !== undefined);
  return Buffer.concat([
    short(present.reduce((flags, { flag }) => flags | flag, 0)),
    ...present.map(({ name, type }) => ENCODERS[type](values[name])),
  ]);
}

/** Headers keep their order and type tags. */
export function decodeProperties(bytes: Buffer) {
  const reader = new Reader(bytes);
  const flags = reader.short();
  const values = {};
  for (const { name, type, flag } of PROPERTIES) {
    if (flags & flag) values[name] = type === 'table' ? decodeTable(reader) : reader[type]();
  }
  return values;
}
