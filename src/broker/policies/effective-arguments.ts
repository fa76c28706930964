// What a queue's own arguments and its policies come to.

import { typeOfQueue } from '../../arguments/queue-settings.js';
import { type Json, tableFromJson, tableToJson } from '../../message/field-json.js';
import type { FieldTable } from '../../message/field-table.js';
import { overrules, POLICY_KEYS, winnerFor } from './policy-keys.js';

type Values = Record<string, Json>;

/** @param kept values from before an upgrade, which overrule both */
export function effectiveArguments(declared: FieldTable, definition: Values, kept: Values = {}): FieldTable {
  const type = typeOfQueue(declared);
  const own = tableToJson(declared);
  let args = declared;
  for (const [key, value] of Object.entries(definition)) {
    const winner = winnerFor(key, type);
    if (winner && !POLICY_KEYS.get(key)?.ignores?.(value) && overrules(key, winner, value, own[`x-${key}`]))
      args = withValue(args, key, value);
  }
  for (const [key, value] of Object.entries(kept))
    args = value === null ? args.without(`x-${key}`) : withValue(args, key, value);
  return args.get('x-dead-letter-exchange') ? args : args.without('x-dead-letter-routing-key');
}

/** A definition as it counts for a queue with these kept values. */
export function withKeptValues(definition: Values, kept: Values | undefined): Values {
  if (!kept) return definition;
  return Object.fromEntries(Object.entries({ ...definition, ...kept }).filter(([, value]) => value !== null));
}

function withValue(args: FieldTable, key: string, value: Json): FieldTable {
  const { fields } = tableFromJson({ [`x-${key}`]: value });
  return fields.reduce((table, field) => table.with(field.name, field.value), args);
}
