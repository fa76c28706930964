import { preconditionFailed } from '../base/errors.js';
import type { Router } from './router.js';

/**
 * Replaces a router that cannot be made, as when its plugin is not loaded, so that the exchange and its
 * bindings stay.
 */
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
