import type { InferredOptionTypes, Options } from 'yargs';
import type { Context } from './context.js';
import type { CommonArgs } from './options.js';

/** The operands that a usage such as `set <name> [pairs..]` gives. */
type Operands<Usage> = Usage extends `${string}<${infer Name}>${infer Rest}`
  ? Record<Name, string> & Operands<Rest>
  : Usage extends `${string}[${infer Name}..]`
    ? Record<Name, string[]>
    : Usage extends `${string}[${infer Name}]`
      ? Partial<Record<Name, string>>
      : unknown;

/** A command line without its leading `leveret`, and what it does. */
export type Example = [line: string, effect: string];

export interface Command<Usage = string, Own = Record<string, Options>, Args = never> {
  usage: Usage;
  describe: string;
  options?: Own;
  examples: [Example, ...Example[]];
  run(args: Args, context: Context): Promise<void>;
}

export interface Group {
  noun: string;
  describe: string;
  /** The first also runs when the noun stands alone, unless it needs operands. */
  commands: [Command, ...Command[]];
}

/** Infers the arguments of `run` from the usage and the options. */
export function command<const Usage extends string, const Own extends Record<string, Options>>(
  definition: Command<Usage, Own, CommonArgs & Operands<Usage> & InferredOptionTypes<Own>>,
): Command {
  return definition;
}
