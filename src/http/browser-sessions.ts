import { createHash, randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { parse, serialize } from 'cookie';
import { GUEST, type User } from '../broker/access/users.js';
import type { Broker } from '../broker/broker.js';
import { httpPeerOf } from '../network/peer.js';
import { stillValid } from './login.js';

const CSRF_HEADER = 'x-csrf-token';

const LIFETIME_S = 12 * 3600;
const MOST_PER_USER = 100;

interface BrowserSession {
  readonly user: User;
  readonly endsAt: number;
}

/**
 * The console's login sessions, in memory. A request needs two secrets: the cookie, which no script can read,
 * and the token, which no other origin can. The cookie alone is not enough, since browsers also send it to
 * the host's other ports.
 */
export class BrowserSessions {
  /** Oldest first. */
  private readonly sessions = new Map<string, BrowserSession>();

  constructor(private readonly broker: Broker) {}

  open(user: User, request: IncomingMessage): { cookie: string; token: string } {
    const now = this.broker.context.clock.now();
    const own = [];
    for (const [id, session] of this.sessions) {
      if (session.endsAt <= now) this.sessions.delete(id);
      else if (session.user.name === user.name) own.push(id);
    }
    if (own.length >= MOST_PER_USER) this.sessions.delete(own[0] as string);
    const [secret, token] = [newSecret(), newSecret()];
    this.sessions.set(idOf(secret, token), { user, endsAt: now + LIFETIME_S * 1000 });
    return { cookie: cookieFor(request, secret, LIFETIME_S), token };
  }

  userOf(request: IncomingMessage): User | undefined {
    const session = this.sessions.get(idIn(request));
    if (!session || session.endsAt <= this.broker.context.clock.now()) return undefined;
    if (session.user.name === GUEST && !httpPeerOf(request).isLoopback) return undefined;
    return stillValid(this.broker, session.user);
  }

  /** Returns the header that removes the cookie. */
  close(request: IncomingMessage): string {
    this.sessions.delete(idIn(request));
    return cookieFor(request, '', 0);
  }
}

export function isFromSession({ headers }: IncomingMessage): boolean {
  return headers[CSRF_HEADER] !== undefined;
}

function newSecret(): string {
  return randomBytes(32).toString('base64url');
}

/** A digest, so that the time of a look-up tells nothing of either secret. */
function idOf(secret: unknown, token: unknown): string {
  return createHash('sha256')
    .update(JSON.stringify([secret, token]))
    .digest('base64');
}

function idIn(request: IncomingMessage): string {
  const { cookie = '', [CSRF_HEADER]: token } = request.headers;
  return idOf(parse(cookie)[cookieName(request)], token);
}

/** The name has the port, so that two brokers on one host do not overwrite each other's cookies. */
function cookieName({ headers }: IncomingMessage): string {
  return `leveret${/:(\d+)$/.exec(headers.host ?? '')?.[1] ?? ''}`;
}

/** The cookie has no path, so it applies to the request's folder, which also works under a proxy's prefix. */
function cookieFor(request: IncomingMessage, value: string, maxAge: number): string {
  const secure = httpPeerOf(request).tls !== undefined || request.headers.origin?.startsWith('https:');
  return serialize(cookieName(request), value, { httpOnly: true, sameSite: 'strict', secure, maxAge });
}
