import { preconditionFailed } from '../base/errors.js';
import type { FieldTable } from '../message/field-table.js';
import type { Routable, Router, Rule } from './router.js';

const MODES = ['all', 'any', 'all-with-x', 'any-with-x'];

interface Condition {
  needsAll: boolean;
  /** Without an identity, the header only has to be present. */
  criteria: { name: string; identity: string | undefined }[];
}

export class HeadersRouter<Target> implements Router<Target> {
  private readonly conditions = new Map<Rule<Target>, Condition>();

  add(rule: Rule<Target>): void {
    this.conditions.set(rule, parseCondition(rule.arguments));
  }

  remove(rule: Rule<Target>): void {
    this.conditions.delete(rule);
  }

  match(message: Routable, matches: Target[]): void {
    const headers = new Map<string, string>();
    for (const { name, value } of message.headers().fields) {
      if (!headers.has(name)) headers.set(name, value.identity());
    }
    const holds = ({ name, identity }: Condition['criteria'][number]): boolean =>
      identity === undefined ? headers.has(name) : headers.get(name) === identity;
    for (const [rule, { needsAll, criteria }] of this.conditions) {
      if (needsAll ? criteria.every(holds) : criteria.some(holds)) matches.push(rule.destination);
    }
  }
}

function parseCondition(args: FieldTable): Condition {
  const given = args.get('x-match');
  const mode = given ? given.asText() : 'all';
  if (mode === undefined || !MODES.includes(mode)) {
    throw preconditionFailed(
      `Invalid x-match field value '${given}'; expected all, any, all-with-x, or any-with-x`,
    );
  }
  const isCriterion = (name: string): boolean =>
    mode.endsWith('-with-x') ? name !== 'x-match' : !name.startsWith('x-');
  return {
    needsAll: mode.startsWith('all'),
    criteria: args.fields
      .filter(({ name }) => isCriterion(name))
      .map(({ name, value }) => ({ name, identity: value.tag === 'V' ? undefined : value.identity() })),
  };
}
