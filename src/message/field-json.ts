import { FieldTable } from './field-table.js';
import type { FieldValue } from './field-value.js';

export type Json = string | number | boolean | null | Json[] | { [name: string]: Json };

/** A table as the management API shows it. Types and widths are lost. */
export function tableToJson(table: FieldTable): Record<string, Json> {
  return Object.fromEntries(table.fields.map(({ name, value }) => [name, valueToJson(value)]));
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
