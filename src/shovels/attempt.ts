import type { User } from '../broker/access/users.js';
import type { ShovelRecord } from '../broker/vhost-record.js';
import type { ShovelUri } from '../definitions/shovel-uri.js';
import { dial, type ShovelHost } from './dial.js';
import { failureAt, Link } from './link.js';

interface Terms {
  /** For a local end, in place of the shovel's user. */
  user?: User;
  stopsAtNack?: boolean;
}

/** Connections that stand or fall together. The first failure of any ends whatever is awaited through it. */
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
    for (const link of this.links) link.destroy();
  };

  /** One that ends with this one, and can also fail by itself. */
  child(): Attempt {
    const child = new Attempt(this.host, this.shovel, this);
    this.children.add(child);
    if (this.failure) child.abort(this.failure);
    return child;
  }

  async open(role: 'source' | 'destination', uri: ShovelUri, terms: Terms = {}): Promise<Link> {
    const stream = await dial(this.host, this.shovel, role, uri, terms.user).catch((error) => {
      this.abort(failureAt(role, uri, error));
      throw this.failure;
    });
    const link = new Link(role, uri, stream, this.abort);
    this.links.push(link);
    if (this.failure) link.destroy();
    await this.at(link, link.logIn(this.shovel.name, terms.stopsAtNack ?? false));
    return link;
  }

  /** Waits for work at one end, which gets the blame if it fails. */
  at<T>(link: Link, work: Promise<T>): Promise<T> {
    return this.unlessFailed(
      work.catch((error) => {
        link.fail(error);
        throw error;
      }),
    );
  }

  unlessFailed<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.failure) reject(this.failure);
      this.waiters.add(reject);
      void work.then(resolve, reject).finally(() => this.waiters.delete(reject));
    });
  }

  async close(): Promise<void> {
    const children = Array.from(this.children, (child) => child.close().catch(() => {}));
    await this.unlessFailed(Promise.all([...children, ...this.links.map((link) => link.close())]));
  }
}
