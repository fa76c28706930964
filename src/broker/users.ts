import { hashPassword, isPassword, type PasswordHash } from './passwords.js';

const GUEST = 'guest';
/** Everyone knows guest's first password, so a costly hash would slow logins and protect nothing. */
const PUBLIC_PASSWORD_COST = 16;

export interface User {
  name: string;
  tags: string[];
  password: PasswordHash;
}

/** Who is at the other end of a connection. */
export interface Peer {
  /** For logs, such as `127.0.0.1:50312`. */
  readonly name: string;
  readonly isLoopback: boolean;
}

export async function createGuest(): Promise<User> {
  return {
    name: GUEST,
    tags: ['administrator'],
    password: await hashPassword(Buffer.from(GUEST), PUBLIC_PASSWORD_COST),
  };
}

export class Users {
  private readonly byName: Map<string, User>;

  constructor(users: readonly User[]) {
    this.byName = new Map(users.map((user) => [user.name, user]));
  }

  /** The user, or the reason for the refusal, which is for the log and not for the client. */
  async authenticate(name: string, password: Buffer, peer: Peer): Promise<User | { refusal: string }> {
    const user = this.byName.get(name);
    if (!user || !(await isPassword(password, user.password)))
      return { refusal: 'wrong user name or password' };
    if (name === GUEST && !peer.isLoopback) return { refusal: 'guest may log in from loopback only' };
    return user;
  }
}
