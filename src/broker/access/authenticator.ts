import type { Peer } from '../sessions/client.js';

/** Who a client claims to be, and where it is. Equal logins that overlap share one verdict. */
export interface Login extends Pick<Peer, 'host' | 'isLoopback' | 'tls'> {
  readonly username: string;
}

export type Verdict =
  /** In, with these tags. The broker need not have a user of that name. */
  | { readonly tags: readonly string[] }
  /** In, as the broker's user of that name, if there is one. */
  | 'accept'
  /** Out. The reason is for the log, not for the client. */
  | { readonly refusal: string }
  /** The next authenticator decides. */
  | 'pass';

/** Checks who a client is. A method that is missing passes. */
export interface Authenticator {
  /** For AMQP and HTTP alike. */
  byPassword?(login: Login, password: Buffer): Verdict | Promise<Verdict>;
  /** For SASL EXTERNAL. The name is a verified certificate's subject and then, if all pass, its common name. */
  byCertificate?(login: Login): Verdict | Promise<Verdict>;
}
