import { Access } from './access.js';
import { type Authoriser, chained } from './authoriser.js';
import { CatalogAuthoriser } from './catalog-authoriser.js';
import { INTERNAL_USER, recordOf, type User } from './users.js';

const ALLOWS_ALL: Required<Authoriser> = {
  vhost: () => 'allow',
  resource: () => 'allow',
  topic: () => 'allow',
};

/** Gives each user its authorisers: the plugins', in order, and then the built-in one. */
export class Rights {
  private readonly chains = new WeakMap<User, Required<Authoriser>>();

  constructor(private readonly plugins: readonly Required<Authoriser>[]) {}

  of(user: User, vhost: string, clientId?: string): Access {
    if (user === INTERNAL_USER) return new Access(user, vhost, ALLOWS_ALL, false);
    // By record, so that patterns are not compiled again for each login that a plugin vouches for.
    const record = recordOf(user) ?? user;
    const chain =
      this.chains.get(record) ??
      this.plugins.reduceRight((next, first) => chained(first, next), new CatalogAuthoriser(record));
    this.chains.set(record, chain);
    return new Access(user, vhost, chain, this.plugins.length > 0, clientId);
  }
}
