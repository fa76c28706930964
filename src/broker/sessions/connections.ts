import { BrokerError } from '../../base/errors.js';
import type { User } from '../access/users.js';
import type { Broker } from '../broker.js';
import type { Vhost } from '../vhost.js';
import type { Client } from './client.js';
import { Session } from './session.js';

export interface Usage {
  connections: number;
  channels: number;
}

/** Admits clients to vhosts within the limits, and keeps their permissions current. */
export class Connections {
  /** By node, and then by user, as last heard from the rest of a cluster. */
  readonly usageElsewhere = new Map<string, ReadonlyMap<string, Usage>>();

  private readonly usageByUser = new Map<string, Usage>();

  constructor(private readonly broker: Broker) {}

  /** A session that counts towards no connection limit, such as an HTTP request's. */
  sessionFor(user: User, vhost: Vhost, clientId?: string): Session {
    return new Session(vhost, this.broker.rights.of(user, vhost.name, clientId));
  }

  open(loggedIn: User, vhostName: string, client: Client): Session {
    const userName = loggedIn.name;
    const user = this.broker.logins.current(loggedIn);
    const vhost = this.broker.vhosts.get(vhostName);
    const refused = `access to vhost '${vhostName}' refused for user '${userName}'`;
    if (!vhost) throw notAllowed(`vhost ${vhostName} not found`);
    if (!user || !this.broker.rights.of(user, vhostName).hasVhost()) throw notAllowed(refused);

    const usage = this.usageByUser.get(userName) ?? { connections: 0, channels: 0 };
    const ofVhost = vhost.record.limits['max-connections'] ?? Number.POSITIVE_INFINITY;
    const ofUser = user.limits['max-connections'] ?? Number.POSITIVE_INFINITY;
    if (vhost.clients.size >= ofVhost)
      throw notAllowed(`${refused}: connection limit (${ofVhost}) is reached`);
    if (usage.connections + this.elsewhere(userName, 'connections') >= ofUser) {
      throw notAllowed(
        `connection refused for user '${userName}': user connection limit (${ofUser}) is reached`,
      );
    }
    const session = this.sessionFor(user, vhost, client.facts.clientId);
    vhost.clients.set(session, client);
    usage.connections++;
    this.usageByUser.set(userName, usage);
    return session;
  }

  close(session: Session): void {
    if (!session.vhost.clients.delete(session)) return;
    if (--this.usageOf(session).connections === 0) this.usageByUser.delete(session.user.name);
    session.deleteOwnedQueues();
  }

  addChannel(session: Session): void {
    const { name, limits } = session.user;
    const usage = this.usageOf(session);
    if (
      usage.channels + this.elsewhere(name, 'channels') >=
      (limits['max-channels'] ?? Number.POSITIVE_INFINITY)
    ) {
      throw notAllowed(
        `number of channels opened for user '${name}' has reached the maximum allowed user limit of (${limits['max-channels']})`,
      );
    }
    usage.channels++;
  }

  removeChannels(session: Session, count: number): void {
    if (count > 0) this.usageOf(session).channels -= count;
  }

  /** The session's user has logged in again, and a plugin may have given it other tags. */
  renew(session: Session, user: User): void {
    if (user !== session.user) this.setUser(session, user);
    if (!session.access.hasVhost())
      throw notAllowed(`access to vhost '${session.vhost.name}' refused for user '${user.name}'`);
  }

  /** Call after users have changed. */
  reviewUsers(): void {
    for (const vhost of this.broker.vhosts.values()) {
      for (const [session, client] of vhost.clients) {
        const { name } = session.user;
        const user = this.broker.logins.current(session.user);
        if (!user) client.evict(new BrokerError('CONNECTION_FORCED', `user '${name}' is deleted`));
        else if (user !== session.user) this.setUser(session, user);
      }
    }
  }

  /** The connections and channels on this node of each user who has a limit, to tell the other nodes. */
  limitedUsage(): [user: string, usage: Usage][] {
    return [...this.usageByUser].filter(
      ([name]) => Object.keys(this.broker.users.get(name)?.limits ?? {}).length > 0,
    );
  }

  private setUser(session: Session, user: User): void {
    const { vhost } = session;
    session.access = this.broker.rights.of(user, vhost.name, session.access.clientId);
    // A publisher that reuses its cached route skips the permission check, so those routes must be dropped.
    vhost.topology.version++;
    vhost.clients.get(session)?.reviewAccess();
  }

  private elsewhere(user: string, what: keyof Usage): number {
    let count = 0;
    for (const ofNode of this.usageElsewhere.values()) count += ofNode.get(user)?.[what] ?? 0;
    return count;
  }

  private usageOf(session: Session): Usage {
    return this.usageByUser.get(session.user.name) as Usage;
  }
}

function notAllowed(detail: string): BrokerError {
  return new BrokerError('NOT_ALLOWED', detail);
}
