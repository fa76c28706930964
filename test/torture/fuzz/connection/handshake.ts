import { FieldTable } from '../../../../src/message/field-table.js';
import { type Frame, method } from '../inputs/frames.js';
import type { Random } from '../inputs/random.js';
import { anyValue, type Entry, encodeEntries, prefixed, TRUE, text } from '../inputs/tables.js';

const CAPABILITIES = ['authentication_failure_close', 'consumer_cancel_notify', 'connection.blocked'];

/** All that a client sends after the protocol header. */
export function handshake(login = {}, tuning = {}, virtualHost: string | Buffer = '/'): Frame[] {
  return [
    method(0, 'connection.start-ok', {
      mechanism: 'PLAIN',
      response: Buffer.from('\0guest\0guest'),
      ...login,
    }),
    method(0, 'connection.tune-ok', { channelMax: 2047, frameMax: 131_072, ...tuning }),
    method(0, 'connection.open', { virtualHost }),
  ];
}

/** One of the logins that the broker accepts. */
export function anyLogin(random: Random) {
  const capabilities = CAPABILITIES.map((name): Entry => [name, random.oneIn(3) ? anyValue(random) : TRUE]);
  const clientProperties = FieldTable.decode(
    encodeEntries([
      ['capabilities', random.oneIn(8) ? anyValue(random) : prefixed('F', encodeEntries(capabilities))],
      ['product', random.oneIn(4) ? text('py-amqp') : anyValue(random)],
    ]),
  );
  if (!random.oneIn(4)) return { clientProperties };
  const response = encodeEntries(['LOGIN', 'PASSWORD'].map((name) => [name, text('guest')]));
  return { clientProperties, mechanism: 'AMQPLAIN', response };
}
