import { BrokerError } from '../../../base/errors.js';
import { FieldTable } from '../../../message/field-table.js';

export interface Credentials {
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

export const MECHANISM_NAMES = [...MECHANISMS.keys()].join(' ');

/** Gives nothing if the response holds no credentials. */
export function readCredentials(mechanism: string, response: Buffer): Credentials | undefined {
  const read = MECHANISMS.get(mechanism);
  if (!read) throw new BrokerError('COMMAND_INVALID', `unknown authentication mechanism '${mechanism}'`);
  return read(response);
}
