import { preconditionFailed } from '../base/errors.js';
import type { Routable, Router, Rule } from './router.js';

/** RabbitMQ's `x-local-random`. All the queues of a vhost are on one node, so each of them is local. */
export class RandomRouter<Target> implements Router<Target> {
  readonly isVolatile = true;
  private readonly rules = new Set<Rule<Target>>();
  private choices: Rule<Target>[] | undefined = undefined;

  add(rule: Rule<Target>): void {
    if (rule.routingKey !== '')
      throw preconditionFailed(`The binding key must be empty: '${rule.routingKey}'`);
    this.rules.add(rule);
    this.choices = undefined;
  }

  remove(rule: Rule<Target>): void {
    this.rules.delete(rule);
    this.choices = undefined;
  }

  match(_message: Routable, matches: Target[]): void {
    this.choices ??= [...this.rules];
    const chosen = this.choices[Math.floor(Math.random() * this.choices.length)];
    if (chosen) matches.push(chosen.destination);
  }
}
