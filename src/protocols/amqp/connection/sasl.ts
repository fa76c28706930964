import { BrokerError } from '../../../base/errors.js';
import type { Logins, Refusal } from '../../../broker/access/logins.js';
import type { User } from '../../../broker/access/users.js';
import type { Peer } from '../../../broker/sessions/client.js';
import { FieldTable } from '../../../message/field-table.js';

interface Credentials {
  user: string;
  password: Buffer;
}

type Mechanism = (response: Buffer) => Credentials | undefined;

/** `authorization identity, NUL, user, NUL, password` (RFC 4616). */
const plain: Mechanism = (response) => {
  const first = response.indexOf(0);
  const second = response.indexOf(0, first + 1);
  if (second < 0) return undefined;
  return { user: response.toString('utf8', first + 1, second), password: response.subarray(second + 1) };
};

/** The entries of a field table, without its length. */
const amqplain: Mechanism = (response) => {
  const table = FieldTable.decode(response);
  const user = table.get('LOGIN')?.asText();
  const password = table.get('PASSWORD');
  return user !== undefined && password?.tag === 'S' ? { user, password: password.payload } : undefined;
};

const MECHANISMS = new Map([
  ['PLAIN', plain],
  ['AMQPLAIN', amqplain],
]);

/** With EXTERNAL, the user is the one in the client's certificate, or the one that a local shovel runs as. */
const EXTERNAL = 'EXTERNAL';

export function mechanismsFor(peer: Peer): string {
  return [...MECHANISMS.keys(), ...(peer.tls?.certificate || peer.user ? [EXTERNAL] : [])].join(' ');
}

export async function logInWith(
  mechanism: string,
  response: Buffer,
  peer: Peer,
  logins: Logins,
): Promise<User | Refusal> {
  if (mechanism === EXTERNAL) return peer.user ?? logins.byCertificate(peer);
  const read = MECHANISMS.get(mechanism);
  if (!read) throw new BrokerError('COMMAND_INVALID', `unknown authentication mechanism '${mechanism}'`);
  const credentials = read(response);
  return credentials
    ? logins.byPassword(credentials.user, credentials.password, peer)
    : { refusal: 'malformed credentials' };
}
