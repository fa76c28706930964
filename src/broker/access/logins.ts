import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '../../base/clock.js';
import { WorkLimiter } from '../../base/work-limiter.js';
import type { Peer } from '../client.js';
import { GuessThrottle } from './guess-throttle.js';
import { hashPassword, isPassword, type PasswordHash } from './passwords.js';
import { GUEST, type User } from './users.js';

/** Of libuv's four threads, the rest stay free for commits. */
const HASHING_THREADS = 2;
const MOST_WAITING_HASHES = 2048;
const MOST_REMEMBERED_FAILURES = 10_000;
const REFUSAL_MS = 250;

/** Why a login failed. It is for the log, not for the client. */
export interface Refusal {
  refusal: string;
  /** Only if there is such a user: an unknown name may be a password typed in the wrong place. */
  user?: string;
}

const WRONG: Refusal = { refusal: 'wrong user name or password' };
const BUSY: Refusal = { refusal: 'too many logins are waiting' };

/** Checks who a client is. A password is hashed once, and after that compared by a keyed digest in memory. */
export class Logins {
  private readonly secret = randomBytes(32);
  private readonly hashing = new WorkLimiter(HASHING_THREADS);
  private readonly throttle: GuessThrottle;
  /** Apart, so that a flood of made-up names cannot push out what is known of real ones. */
  private readonly throttleOfUnknown: GuessThrottle;
  private readonly verified = new WeakMap<PasswordHash, Buffer>();
  /** By source and digest, so that a burst of the same login is one attempt. */
  private readonly attempts = new Map<string, Promise<Refusal | undefined>>();
  /** Known to be wrong. A client left with an old password then does not hold up those with the new one. */
  private readonly failed = new Set<string>();

  constructor(
    private readonly findUser: (name: string) => User | undefined,
    clock: Clock,
  ) {
    this.throttle = new GuessThrottle(clock);
    this.throttleOfUnknown = new GuessThrottle(clock);
  }

  async hash(password: string, logCost?: number): Promise<PasswordHash> {
    const bytes = Buffer.from(password);
    const hash = await this.hashing.run(() => hashPassword(bytes, logCost));
    this.verified.set(hash, this.digest(hash, bytes));
    return hash;
  }

  async byPassword(name: string, password: Buffer, peer: Peer): Promise<User | Refusal> {
    if (name === GUEST && !peer.isLoopback) return { refusal: 'guest may log in from loopback only' };
    const stored = this.findUser(name)?.password;
    const source = `${peer.host} ${name.slice(0, 255)}`;
    const digest = this.digest(stored, password);
    const id = `${digest.toString('base64')} ${source}`;
    if (this.failed.has(id)) return sleep(REFUSAL_MS, { ...WRONG, user: stored && name }, { ref: false });

    const attempt =
      this.attempts.get(id) ??
      this.attempt(source, stored, password, digest).finally(() => this.attempts.delete(id));
    this.attempts.set(id, attempt);
    const refusal = await attempt;
    if (refusal === WRONG) this.rememberFailure(id);
    // The user may have been deleted, or given another password, in the meantime.
    const user = this.findUser(name);
    return !refusal && user && user.password === stored ? user : { ...(refusal ?? WRONG), user: user?.name };
  }

  /** The user that a verified client certificate names: by its whole subject, or else by its common name. */
  byCertificate({ tls }: Peer): User | Refusal {
    const certificate = tls?.certificate;
    const user = certificate && (this.findUser(certificate.subject) ?? this.findUser(certificate.commonName));
    return user && user.name !== GUEST ? user : { refusal: 'the client certificate names no user' };
  }

  private async attempt(
    source: string,
    stored: PasswordHash | undefined,
    password: Buffer,
    digest: Buffer,
  ): Promise<Refusal | undefined> {
    const throttle = stored ? this.throttle : this.throttleOfUnknown;
    const wait = throttle.takeTurn(source);
    if (wait === undefined) return BUSY;
    const known = stored && this.verified.get(stored);
    const isKnownRight = known !== undefined && timingSafeEqual(known, digest);
    if (!isKnownRight) throttle.countFailure(source);
    if (wait > 0) await sleep(wait, undefined, { ref: false });
    if (isKnownRight) return undefined;

    if (this.hashing.waiting >= MOST_WAITING_HASHES) return BUSY;
    // Every refusal takes this long, hash or no hash, so that its time does not tell which users exist.
    const refusal = sleep(REFUSAL_MS, WRONG, { ref: false });
    if (!stored?.hash || !(await this.hashing.run(() => isPassword(password, stored)))) return refusal;
    this.verified.set(stored, digest);
    throttle.uncount(source);
    return undefined;
  }

  private digest(stored: PasswordHash | undefined, password: Buffer): Buffer {
    return createHmac('sha256', this.secret).update(`${stored?.hash} `).update(password).digest();
  }

  private rememberFailure(id: string): void {
    if (this.failed.size >= MOST_REMEMBERED_FAILURES) this.failed.clear();
    this.failed.add(id);
  }
}
