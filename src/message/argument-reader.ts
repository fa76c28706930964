import { preconditionFailed } from '../base/errors.js';
import type { FieldTable } from './field-table.js';
import type { FieldValue } from './field-value.js';

/** Reads arguments by type, and refuses a bad one by name. */
export class ArgumentReader {
  constructor(
    private readonly table: FieldTable,
    private readonly subject: string,
  ) {}

  refuse(name: string, problem: string): never {
    throw preconditionFailed(`invalid arg '${name}' for ${this.subject}: ${problem}`);
  }

  integer(name: string): number | undefined {
    return this.typed(name, (value) => value.asInteger());
  }

  flag(name: string): boolean | undefined {
    return this.typed(name, (value) => value.asBool());
  }

  count(name: string, most = Number.POSITIVE_INFINITY): number | undefined {
    const value = this.integer(name);
    if (value !== undefined && value < 0) this.refuse(name, `{value_negative,${value}}`);
    if (value !== undefined && value > most) this.refuse(name, `{value_too_large,${value}}`);
    return value;
  }

  positive(name: string, most: number): number | undefined {
    const value = this.count(name, most);
    return value === 0 ? this.refuse(name, '{value_zero,0}') : value;
  }

  /** An array of whole numbers from zero up, or a text of them with commas between. */
  counts(name: string, most: number, mostItems: number): number[] | undefined {
    const items = this.typed(name, (value) => value.asArray() ?? value.asText()?.split(',') ?? asOne(value));
    if (items && (items.length === 0 || items.length > mostItems))
      this.refuse(name, `it needs 1 to ${mostItems} numbers`);
    return items?.map((item) => {
      const text = item.toString().trim();
      const isCount = /^\d+$/.test(text) && Number(text) <= most;
      return isCount
        ? Number(text)
        : this.refuse(name, `'${text.slice(0, 40)}' is not a whole number from 0 to ${most}`);
    });
  }

  /** The name of an exchange, or a routing key. */
  name(name: string): string | undefined {
    const text = this.typed(name, (value) => value.asText());
    if (text !== undefined && Buffer.byteLength(text) > 255) this.refuse(name, 'longer than 255 bytes');
    return text;
  }

  choice<T extends string>(name: string, choices: readonly T[]): T | undefined {
    const text = this.typed(name, (value) => value.asText());
    if (text === undefined) return undefined;
    return (
      choices.find((choice) => choice === text) ??
      this.refuse(name, `'${text}' is not one of ${choices.join(', ')}`)
    );
  }

  private typed<T>(name: string, convert: (value: FieldValue) => T | undefined): T | undefined {
    const value = this.table.get(name);
    return value && (convert(value) ?? this.refuse(name, `{unacceptable_type,${value.typeName}}`));
  }
}

function asOne(value: FieldValue): FieldValue[] | undefined {
  return value.asInteger() === undefined ? undefined : [value];
}
