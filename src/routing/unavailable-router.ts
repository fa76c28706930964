import { preconditionFailed } from '../base/errors.js';
import type { Router } from './router.js';

/** Replaces the router of a missing or failing plugin, so that the exchange and its bindings stay. */
export class UnavailableRouter implements Router {
  readonly problem: string;

  constructor(exchange: string, reason: string) {
    this.problem = `exchange '${exchange}' is unavailable: ${reason}`;
  }

  add(): never {
    throw preconditionFailed(this.problem);
  }

  remove(): void {}

  match(): never {
    return this.add();
  }
}
