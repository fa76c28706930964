import type { FieldTable } from '../message/field-table.js';

/** A binding as an exchange type sees it. */
export interface Rule<Target> {
  readonly routingKey: string;
  readonly arguments: FieldTable;
  readonly destination: Target;
}

export interface Routable {
  /** The routing key, and those of the CC and BCC headers. */
  readonly keys: readonly string[];
  /** Decoded on demand. A route that asks for them is not remembered for the next message. */
  headers(): FieldTable;
}

/** What an exchange type provides. */
export interface Router<Target> {
  /** May refuse the rule by throwing. */
  add(rule: Rule<Target>): void;
  remove(rule: Rule<Target>): void;
  /** Adds the destination of each matching rule. Repeats do no harm. */
  match(message: Routable, matches: Target[]): void;
}

export function addDestinations<Target>(rules: Iterable<Rule<Target>> | undefined, matches: Target[]): void {
  if (rules) for (const rule of rules) matches.push(rule.destination);
}
