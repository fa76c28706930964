import { addDestinations, type Routable, type Router, type Rule } from './router.js';

export class FanoutRouter<Target> implements Router<Target> {
  private readonly rules = new Set<Rule<Target>>();

  add(rule: Rule<Target>): void {
    this.rules.add(rule);
  }

  remove(rule: Rule<Target>): void {
    this.rules.delete(rule);
  }

  match(_message: Routable, matches: Target[]): void {
    addDestinations(this.rules, matches);
  }
}
