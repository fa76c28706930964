import { setTimeout as sleep } from 'node:timers/promises';
import { BoundedCache } from '../../base/bounded-cache.js';
import type { Clock } from '../../base/clock.js';
import type { Peer } from '../sessions/client.js';
import type { Authenticator, Login, Verdict } from './authenticator.js';
import { BUSY, CatalogAuthenticator, WRONG } from './catalog-authenticator.js';
import { GuessThrottle } from './guess-throttle.js';
import type { PasswordHash } from './passwords.js';
import { GUEST, INTERNAL_USER, isVouched, recordOf, type User, vouchedUser } from './users.js';

const MOST_REMEMBERED = 10_000;
const REFUSAL_MS = 250;

/** Why a login failed. It is for the log, not for the client. */
export interface Refusal {
  refusal: string;
  /** Only if there is such a user: an unknown name may be a password typed in the wrong place. */
  user?: string;
}

type FinalVerdict = Exclude<Verdict, 'pass'>;

/** Puts each login to the plugins' authenticators and then to the built-in one, and slows guessing for all of them. */
export class Logins {
  private readonly builtIn: CatalogAuthenticator;
  private readonly authenticators: readonly Authenticator[];
  private readonly throttle: GuessThrottle;
  /** A separate one, so that a flood of made-up names cannot evict the failure counts of real users. */
  private readonly throttleOfUnknown: GuessThrottle;
  private readonly vouchedNames = new BoundedCache<true>(MOST_REMEMBERED);
  /** By digest, so that a burst of the same login is one attempt. */
  private readonly attempts = new Map<string, Promise<FinalVerdict>>();
  /** How each login fared last time. It steers only the throttle, since a plugin may answer otherwise now. */
  private readonly outcomes = new BoundedCache<'right' | 'wrong'>(MOST_REMEMBERED);

  constructor(
    private readonly findUser: (name: string) => User | undefined,
    clock: Clock,
    plugins: readonly Authenticator[] = [],
    /** Throws while the users that it finds may be out of date. */
    readonly assertCurrent = (): void => {},
  ) {
    this.builtIn = new CatalogAuthenticator(findUser);
    this.authenticators = [...plugins, this.builtIn];
    this.throttle = new GuessThrottle(clock);
    this.throttleOfUnknown = new GuessThrottle(clock);
  }

  hash(password: string, logCost?: number): Promise<PasswordHash> {
    return this.builtIn.hash(password, logCost);
  }

  async byPassword(name: string, password: Buffer, peer: Peer): Promise<User | Refusal> {
    if (name === GUEST && !peer.isLoopback) return { refusal: 'guest may log in from loopback only' };
    const login = loginOf(name, peer);
    const stored = this.findUser(name)?.password;
    const id = this.builtIn.digest(JSON.stringify([login, stored?.hash]), password).toString('base64');
    const attempt =
      this.attempts.get(id) ?? this.attempt(id, login, password).finally(() => this.attempts.delete(id));
    this.attempts.set(id, attempt);
    const verdict = await attempt;
    // The user may have been deleted, or given another password, in the meantime.
    const isStale = verdict === 'accept' && this.findUser(name)?.password !== stored;
    return this.userBy(isStale ? WRONG : verdict, name);
  }

  /** The user that a verified client certificate names: by its whole subject, or else by its common name. */
  async byCertificate(peer: Peer): Promise<User | Refusal> {
    const { subject, commonName } = peer.tls?.certificate ?? {};
    for (const name of [subject, commonName]) {
      if (!name || name === GUEST) continue;
      const verdict = await this.ask((authenticator) => authenticator.byCertificate?.(loginOf(name, peer)));
      if (verdict) return this.userBy(verdict, name);
    }
    return { refusal: 'the client certificate names no user' };
  }

  /** A user who logged in earlier, as the catalog now has it. Nothing if its record has been deleted. */
  current(user: User): User | undefined {
    const record = this.findUser(user.name);
    if (record === recordOf(user) || user === INTERNAL_USER) return user;
    return record && isVouched(user) ? vouchedUser(user.name, user.tags, record) : record;
  }

  private async attempt(id: string, login: Login, password: Buffer): Promise<FinalVerdict> {
    const { host, username } = login;
    const source = `${host} ${username.slice(0, 255)}`;
    const throttle = this.isKnown(username) ? this.throttle : this.throttleOfUnknown;
    const before = this.outcomes.get(id);
    // A repeat is no new guess, so a client left with an old password does not hold up those with the new one.
    const wait = before === 'wrong' ? 0 : throttle.takeTurn(source);
    if (wait === undefined) return BUSY;
    if (!before) throttle.countFailure(source);
    if (wait > 0) await sleep(wait, undefined, { ref: false });

    const askedAt = performance.now();
    // Each gets a copy, which it may keep or wipe.
    const verdict = (await this.ask((each) => each.byPassword?.(login, Buffer.from(password)))) ?? WRONG;
    const isRight = verdict === 'accept' || 'tags' in verdict;
    this.outcomes.set(id, isRight ? 'right' : 'wrong');
    if (isRight && !before) throttle.uncount(source);
    // Every refusal takes this long, hash or no hash, so that its time does not tell which users exist.
    if (!isRight)
      await sleep(Math.max(0, askedAt + REFUSAL_MS - performance.now()), undefined, { ref: false });
    return verdict;
  }

  /** Gives nothing if all of them pass. */
  private async ask(
    question: (authenticator: Authenticator) => Verdict | Promise<Verdict> | undefined,
  ): Promise<FinalVerdict | undefined> {
    for (const authenticator of this.authenticators) {
      const verdict = await question(authenticator);
      if (verdict !== undefined && verdict !== 'pass') return verdict;
    }
    return undefined;
  }

  private userBy(verdict: FinalVerdict, name: string): User | Refusal {
    this.assertCurrent();
    const record = this.findUser(name);
    if (verdict === 'accept') return record ?? { refusal: 'accepted as a user that does not exist' };
    if ('refusal' in verdict) return { ...verdict, user: this.isKnown(name) ? name : undefined };
    this.vouchedNames.set(name, true);
    return vouchedUser(name, verdict.tags, record);
  }

  private isKnown(name: string): boolean {
    return this.findUser(name) !== undefined || this.vouchedNames.get(name) === true;
  }
}

/** Frozen, or a plugin that tidies the name and passes would have one user's password admit another. */
function loginOf(username: string, { host, isLoopback, tls }: Peer): Login {
  return Object.freeze({ username, host, isLoopback, tls });
}
