import type { User } from '../broker/access/users.js';
import type { ShovelRecord } from '../broker/vhost-record.js';
import type { ShovelUri } from '../definitions/shovel-uri.js';
import { failureAt, Link, type Role } from './link.js';
import { type ShovelHost, transportTo } from './transport.js';

interface LinkOptions {
  /** For a local end, in place of the shovel's user. */
  user?: User;
  stopsAtNack?: boolean;
}

/** The connections of one try. The first failure of any drops them all, and rejects whatever is awaited through the attempt. */
export class Attempt {
  private readonly links: Link[] = [];
  private readonly children = new Set<Attempt>();
  /** Not one promise for all, since each race with it would be kept for as long as the attempt lasts. */
  private readonly waiters = new Set<(error: Error) => void>();
  private failure: Error | undefined;

  constructor(
    private readonly host: ShovelHost,
    private readonly shovel: ShovelRecord,
    private readonly parent?: Attempt,
  ) {}

  get hasFailed(): boolean {
    return this.failure !== undefined;
  }

  /** Drops the connections. The source then takes back what is not acked. */
  readonly abort = (error = new Error('it was stopped')): void => {
    this.failure ??= error;
    this.parent?.children.delete(this);
    for (const reject of this.waiters) reject(this.failure);
    for (const child of this.children) child.abort(error);
    for (const link of this.links) link.destroy(this.failure);
  };

  /** An attempt that is aborted with this one, but whose own failure leaves this one running. */
  child(): Attempt {
    const child = new Attempt(this.host, this.shovel, this);
    this.children.add(child);
    if (this.failure) child.abort(this.failure);
    return child;
  }

  async open(role: Role, uri: ShovelUri, options: LinkOptions = {}): Promise<Link> {
    try {
      const transport = await transportTo(this.host, this.shovel, role, uri, options.user);
      const link = new Link(this, role, uri, transport);
      this.links.push(link);
      if (this.failure) link.destroy(this.failure);
      await link.waitFor(link.logIn(this.shovel.name, options.stopsAtNack));
      return link;
    } catch (error) {
      this.abort(failureAt(role, uri, error));
      throw this.failure;
    }
  }

  unlessFailed<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.failure) reject(this.failure);
      this.waiters.add(reject);
      void work.then(resolve, reject).finally(() => this.waiters.delete(reject));
    });
  }

  async close(): Promise<void> {
    const closing = [...this.children, ...this.links].map((part) => part.close());
    await this.unlessFailed(Promise.allSettled(closing));
  }
}
