import type { Authoriser, Decision } from '../broker/access/authoriser.js';
import { type OnFault, synchronous } from './faults.js';

/** Wraps a plugin's authoriser. An error or a malformed answer denies access. */
export function guardAuthoriser(authoriser: Authoriser, onFault: OnFault): Required<Authoriser> {
  function guard<Question extends unknown[]>(
    method: ((...question: Question) => Decision) | undefined,
  ): (...question: Question) => Decision {
    if (!method) return () => 'pass';
    return (...question) => {
      try {
        const decision = synchronous(method.apply(authoriser, question));
        if (decision === 'allow' || decision === 'deny' || decision === 'pass') return decision;
        throw new TypeError("it must return 'allow', 'deny' or 'pass'");
      } catch (error) {
        onFault(error);
        return 'deny';
      }
    };
  }
  return {
    vhost: guard(authoriser.vhost),
    resource: guard(authoriser.resource),
    topic: guard(authoriser.topic),
  };
}
