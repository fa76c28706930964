import { preconditionFailed } from '../../base/errors.js';
import type { Authenticator } from './authenticator.js';
import { hasRole } from './roles.js';
import type { User } from './users.js';

type Users = ReadonlyMap<string, User>;

/** Sees to it that a change of users leaves somebody who can log in and change them again. */
export class Administrators {
  /** Off during the start, whose settings and files come from someone who has the machine. */
  isEnforced = false;

  /** A plugin cannot list its users, so its administrators are known only once they have logged in. */
  private hasVouchedOne = false;
  /** Stored administrators whose password a plugin has accepted. */
  private readonly accepted = new Set<string>();

  constructor(private readonly findUser: (name: string) => User | undefined) {}

  /** The same authenticator, whose verdicts are noted. */
  observing(plugin: Authenticator): Authenticator {
    return {
      byCertificate: (login) => plugin.byCertificate?.(login) ?? 'pass',
      byPassword: async (login, password) => {
        const verdict = (await plugin.byPassword?.(login, password)) ?? 'pass';
        const user = verdict === 'accept' ? this.findUser(login.username) : undefined;
        if (user && hasRole(user, 'administrator')) this.accepted.add(user.name);
        if (typeof verdict === 'object' && 'tags' in verdict)
          this.hasVouchedOne ||= hasRole(verdict, 'administrator');
        return verdict;
      },
    };
  }

  /** The HTTP API takes no certificates, so an administrator needs a password. */
  existIn(users: Users): boolean {
    for (const user of users.values()) {
      if (hasRole(user, 'administrator') && (user.password.hash || this.accepted.has(user.name))) return true;
    }
    return this.hasVouchedOne;
  }

  assertOneRemains(before: Users, after: Users): void {
    if (this.isEnforced && !this.existIn(after) && this.existIn(before))
      throw preconditionFailed('this would leave no administrator who can log in; add another one first');
  }
}
