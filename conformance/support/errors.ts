import { expect } from 'vitest';
import { broker } from './broker.ts';

const NAMES = {
  320: 'CONNECTION_FORCED',
  403: 'ACCESS_REFUSED',
  404: 'NOT_FOUND',
  405: 'RESOURCE_LOCKED',
  406: 'PRECONDITION_FAILED',
  501: 'FRAME_ERROR',
  502: 'SYNTAX_ERROR',
  503: 'COMMAND_INVALID',
  504: 'CHANNEL_ERROR',
  505: 'UNEXPECTED_FRAME',
  530: 'NOT_ALLOWED',
  540: 'NOT_IMPLEMENTED',
  541: 'INTERNAL_ERROR',
};

/**
 * What RawChannel.error() should give. `detail` is the text after the code's name, and one that ends in `…`
 * is only its start. `cause` is the offending method, or `none`. Either may be left out.
 */
function closeOf(scope: string) {
  return (code: number, detail?: string, cause?: string) => {
    const text = detail === undefined ? `${NAMES[code]}…` : `${NAMES[code]} - ${detail}`;
    return {
      scope,
      code,
      text: text.endsWith('…') ? startingWith(text.slice(0, -1)) : text,
      cause: cause ?? expect.any(String),
    };
  };
}

function startingWith(text: string) {
  return expect.stringMatching(new RegExp(`^${text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&')}`));
}

export const channelError = closeOf('channel');
export const connectionError = closeOf('connection');

export const theQueue = (name: string) => `queue '${name}' in vhost '${broker.vhost}'`;
export const theExchange = (name: string) => `exchange '${name}' in vhost '${broker.vhost}'`;

/** What RawChannel.roundTrip() gives when nothing came before it. */
export const QUIET = { method: 'exchange.declare-ok' };
export const HUNG_UP = { method: 'socket.closed' };
