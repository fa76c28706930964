import { useId } from 'preact/hooks';
import { printable } from '../../display/printable.js';
import { tableOf, wholeNumber } from '../../display/values.js';
import type { Table } from '../api/shapes.js';
import { Suggestions } from './suggestions.js';

export interface Field {
  name: string;
  label: string;
  kind?: 'text' | 'password' | 'lines' | 'check' | 'file';
  /** With these, the field is a select box. */
  options?: readonly string[];
  /** A list of the API whose names are offered while typing. */
  suggest?: string;
  initial?: string | boolean;
  hint?: string;
  example?: string;
  isRequired?: boolean;
  /** Two such fields share a row. */
  isShort?: boolean;
}

export type Fields = (Field | false)[];

/** What a form holds. */
export class Answers {
  private readonly data: FormData;

  constructor(form: HTMLFormElement) {
    this.data = new FormData(form);
  }

  text(name: string): string {
    return String(this.data.get(name) ?? '');
  }

  flag(name: string): boolean {
    return this.data.has(name);
  }

  file(name: string): File {
    return this.data.get(name) as File;
  }

  /** Nothing if it is left empty. */
  number(name: string, least = 0): number | undefined {
    const text = this.text(name).trim();
    return text === '' ? undefined : wholeNumber(name, text, least);
  }

  table(name: string): Table {
    return tableOfLines(this.text(name));
  }
}

export function tableOfLines(text: string): Table {
  const lines = text.split(/\r?\n/).map((line) => line.trim().replace(/\s*=\s*/, '='));
  return tableOf(lines.filter(Boolean)) as Table;
}

export function tableField(name: string, label: string, example: string, initial?: string): Field {
  return {
    name,
    label,
    example,
    initial,
    kind: 'lines',
    hint: 'One name=value on each line. A value is JSON, or else text.',
  };
}

export function vhostField(options: readonly string[], scope: string | undefined): Field {
  return { name: 'vhost', label: 'Vhost', options, initial: scope, isRequired: true, isShort: true };
}

export function FieldList({ fields }: { fields: Fields }) {
  return (
    <div class="fields">{fields.map((field) => field && <FieldView key={field.name} field={field} />)}</div>
  );
}

function FieldView({ field }: { field: Field }) {
  const id = useId();
  const { label, hint, kind = 'text', isShort } = field;
  return (
    <div class={`field ${kind}-field${isShort ? ' short' : ''}`}>
      <label for={id}>{label}</label>
      <Control field={field} id={id} />
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

function Control({ field, id }: { field: Field; id: string }) {
  const { name, kind, options, suggest, initial, hint, example, isRequired } = field;
  const common = { id, name, required: isRequired, 'aria-describedby': hint && `${id}-hint` };
  const typed = {
    ...common,
    defaultValue: String(initial ?? ''),
    placeholder: example,
    spellcheck: false,
    autocapitalize: 'off' as const,
  };
  if (options)
    return (
      <select {...common}>
        {options.map((option) => (
          <option key={option} value={option} selected={option === initial}>
            {printable(option)}
          </option>
        ))}
      </select>
    );
  if (kind === 'check') return <input {...common} type="checkbox" defaultChecked={initial === true} />;
  if (kind === 'file') return <input {...common} type="file" />;
  if (kind === 'lines') return <textarea {...typed} rows={3} />;
  if (kind === 'password') return <input {...typed} type="password" autocomplete="new-password" />;
  if (suggest) return <Suggestions source={suggest} input={typed} />;
  return <input {...typed} type="text" autocomplete="off" />;
}
