import { preconditionFailed } from '../base/errors.js';
import { MAX_NESTING } from './field-layout.js';
import { FieldTable } from './field-table.js';
import { FieldValue } from './field-value.js';

export type Json = string | number | boolean | null | Json[] | { [name: string]: Json };

/** A table as the management API shows it. Types and widths are lost. */
export function tableToJson(table: FieldTable): Record<string, Json> {
  return Object.fromEntries(table.fields.map(({ name, value }) => [name, valueToJson(value)]));
}

/** Whole numbers become 64-bit integers and the others doubles, as in RabbitMQ. */
export function tableFromJson(json: Record<string, Json>, depth = 0): FieldTable {
  const fields = Object.entries(json).map(([name, value]) => {
    if (Buffer.byteLength(name) > 255)
      throw preconditionFailed('the name of an argument or header is longer than 255 bytes');
    return { name, value: valueFromJson(value, depth) };
  });
  return new FieldTable(fields);
}

function valueFromJson(json: Json, depth: number): FieldValue {
  if (json === null) return FieldValue.VOID;
  if (typeof json === 'string') return FieldValue.text(json);
  if (typeof json === 'boolean') return FieldValue.bool(json);
  if (typeof json === 'number')
    return Number.isInteger(json) && Math.abs(json) <= 2 ** 63
      ? FieldValue.long(json)
      : FieldValue.double(json);
  if (depth >= MAX_NESTING)
    throw preconditionFailed(`arguments or headers are nested more than ${MAX_NESTING} deep`);
  if (Array.isArray(json)) return FieldValue.array(json.map((item) => valueFromJson(item, depth + 1)));
  return tableFromJson(json, depth + 1).toValue();
}

function valueToJson(value: FieldValue): Json {
  switch (value.tag) {
    case 'V':
      return null;
    case 't':
      return value.asBool() === true;
    case 'S':
    case 'x':
      return value.payload.toString();
    case 'D':
      return value.bytes.readUInt32BE(2) / 10 ** value.bytes.readUInt8(1);
    case 'A':
      return (value.asArray() ?? []).map(valueToJson);
    case 'F':
      return tableToJson(FieldTable.decode(value.payload));
    default:
      return Number(value.asNumber());
  }
}
