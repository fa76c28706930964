// What a setting is, and the kinds of value that several have.

import { parseSize } from './sizes.js';

export type Port = number | 'off';

export interface Setting {
  /** For `leveret serve --help`. */
  description: string;
  /** As a user would write it. Without one, the setting may stay unset. */
  fallback?: string;
  /** What RabbitMQ's container image calls it. */
  rabbitVariable?: string;
  /** Makes it a list, whose flag is given once for each item and so has this name, in the singular. */
  itemFlag?: string;
  isPath?: boolean;
  /** An error does not quote its value. */
  isSecret?: boolean;
  /** The library takes it in bytes, or as text with a unit. */
  isSize?: boolean;
  /** Completes "must be ...". */
  expected: string;
  /** Gives nothing for a bad value. Its return type is the setting's type. */
  parse(value: unknown): unknown;
}

type Parsed<Row extends Setting> = ReturnType<Row['parse']> extends infer T | undefined ? T : never;

/** The checked values of a table of settings. */
export type ValuesOf<Table extends Record<string, Setting>> = {
  [Name in keyof Table]: Parsed<Table[Name]> | (Table[Name] extends { fallback: string } ? never : undefined);
};

/** The same table as the library's options. An editor shows the comment of an option's row. */
export type OptionsOf<Table extends Record<string, Setting>> = {
  [Name in keyof Table]?:
    | (Table[Name] extends { isSize: true } ? number | string : Parsed<Table[Name]>)
    | undefined;
};

function parseText(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export function parseName(value: unknown): string | undefined {
  const text = parseText(value);
  return text && Buffer.byteLength(text) <= 255 ? text : undefined;
}

function parsePort(value: unknown): Port | undefined {
  if (value === 'off') return value;
  return /^\d+$/.test(String(value)) && Number(value) <= 65_535 ? Number(value) : undefined;
}

/** The items of an array, or of text with commas. Anything else is one item. */
export function itemsOf(value: unknown): unknown[] {
  if (typeof value !== 'string') return [value].flat();
  return value === '' ? [] : value.split(',').map((item) => item.trim());
}

/** One bad item makes the whole list bad. */
export function listOf<T>(parseItem: (item: unknown) => T | undefined) {
  return (value: unknown): readonly T[] | undefined => {
    const items = itemsOf(value).map(parseItem);
    return items.every((item) => item !== undefined) ? items : undefined;
  };
}

export function sizeFrom(least: number) {
  const parse = (value: unknown) => {
    const bytes = parseSize(String(value));
    return bytes >= least ? bytes : undefined;
  };
  return { parse, isSize: true as const };
}

export const PORT = { expected: 'a port from 0 to 65535', parse: parsePort };
export const PATH = { expected: 'a path', parse: parseText, isPath: true };
export const NAME = { expected: 'a name of 1 to 255 bytes', parse: parseName };
export const SECRET = { expected: 'text that is not empty', parse: parseText, isSecret: true };
export const HOST = { expected: 'an address or a host name', parse: parseText };
export const COUNT = {
  expected: 'a whole number from 1',
  parse: (value: unknown) => (/^[1-9]\d*$/.test(String(value)) ? Number(value) : undefined),
};
