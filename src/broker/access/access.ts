import { BrokerError, describe } from '../../base/errors.js';
import type { Actor, Authoriser, Use } from './authoriser.js';
import type { User } from './users.js';

/** What one version of a user may do in one vhost. */
export class Access {
  private readonly actor: Actor;

  /** @param isVolatile whether an answer may change while the user does not, so that none can be remembered */
  constructor(
    readonly user: User,
    vhost: string,
    private readonly authoriser: Required<Authoriser>,
    readonly isVolatile: boolean,
    readonly clientId?: string,
  ) {
    this.actor = { username: user.name, tags: user.tags, vhost, ...(clientId && { clientId }) };
  }

  hasVhost(): boolean {
    return this.authoriser.vhost(this.actor) === 'allow';
  }

  /** For what needs no particular permission, once a user has lost the vhost altogether. */
  requireVhost(): void {
    if (!this.hasVhost()) this.refuse(`access to vhost '${this.actor.vhost}'`);
  }

  allows(use: Use, kind: 'queue' | 'exchange', name: string): boolean {
    return this.hasVhost() && this.authoriser.resource(this.actor, use, kind, nameOf(kind, name)) === 'allow';
  }

  require(use: Use, kind: 'queue' | 'exchange', name: string): void {
    if (!this.allows(use, kind, name))
      this.refuse(`${use} access to ${describe(kind, nameOf(kind, name), this.actor.vhost)}`);
  }

  requireTopic(use: 'write' | 'read', exchange: string, key: string): void {
    if (this.authoriser.topic(this.actor, use, exchange, key) === 'allow') return;
    this.refuse(`${use} access to topic '${key}' in ${describe('exchange', exchange, this.actor.vhost)}`);
  }

  private refuse(what: string): never {
    throw new BrokerError('ACCESS_REFUSED', `${what} refused for user '${this.user.name}'`);
  }
}

function nameOf(kind: 'queue' | 'exchange', given: string): string {
  return kind === 'exchange' && given === '' ? 'amq.default' : given;
}
