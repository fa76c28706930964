// The kinds of value that a queue argument can have.
import type { ArgumentReader } from '../message/argument-reader.js';
import { parseAge } from './age.js';

export interface Parser<T> {
  /** As docs/arguments.md calls it. */
  readonly type: 'integer' | 'boolean' | 'name' | 'choice' | 'age' | 'list';
  /** Throws a 406 for a bad value. */
  read(args: ArgumentReader, name: string): T | undefined;
}

export const INTEGER: Parser<number> = { type: 'integer', read: (args, name) => args.integer(name) };
export const BOOLEAN: Parser<boolean> = { type: 'boolean', read: (args, name) => args.flag(name) };
export const NAME: Parser<string> = { type: 'name', read: (args, name) => args.name(name) };

export const NON_EMPTY_NAME: Parser<string> = {
  type: 'name',
  read: (args, name) => (args.name(name) === '' ? args.refuse(name, 'it is empty') : args.name(name)),
};

/** Gives milliseconds. */
export const AGE: Parser<number> = {
  type: 'age',
  read(args, name) {
    const text = args.name(name);
    if (text === undefined) return undefined;
    return parseAge(text) || args.refuse(name, `'${text}' is not a number above 0 with Y, M, D, h, m or s`);
  },
};

export function fromZero(most?: number): Parser<number> {
  return { type: 'integer', read: (args, name) => args.count(name, most) };
}

export function fromOne(most: number): Parser<number> {
  return { type: 'integer', read: (args, name) => args.positive(name, most) };
}

export function oneOf<const T extends string>(...choices: T[]): Parser<T> {
  return { type: 'choice', read: (args, name) => args.choice(name, choices) };
}

export function listOfCounts(most: number, mostItems: number): Parser<number[]> {
  return { type: 'list', read: (args, name) => args.counts(name, most, mostItems) };
}
