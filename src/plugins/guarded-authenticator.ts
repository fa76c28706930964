import type { Authenticator, Verdict } from '../broker/access/authenticator.js';
import type { OnFault } from './faults.js';
import { isObject, isTextList } from './shape.js';

/** Half of what an AMQP handshake may take, so that the client is told. */
const TIMEOUT_MS = 5000;

/** Wraps a plugin's authenticator. An error, a timeout or a malformed verdict refuses the login. */
export function guardAuthenticator(authenticator: Authenticator, onFault: OnFault): Authenticator {
  function guard<Question extends unknown[]>(method: ((...question: Question) => unknown) | undefined) {
    if (!method) return undefined;
    return async (...question: Question): Promise<Verdict> => {
      try {
        return checked(await inTime(method.apply(authenticator, question)));
      } catch (error) {
        onFault(error);
        return { refusal: 'an authenticator failed' };
      }
    };
  }
  return { byPassword: guard(authenticator.byPassword), byCertificate: guard(authenticator.byCertificate) };
}

function inTime(answer: unknown): Promise<unknown> {
  let timer: NodeJS.Timeout;
  const timeout = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no verdict within ${TIMEOUT_MS} ms`)), TIMEOUT_MS).unref();
  });
  return Promise.race([answer, timeout]).finally(() => clearTimeout(timer));
}

/** Validates and copies the verdict, so that the plugin cannot change the tags of a user who is logged in. */
function checked(verdict: unknown): Verdict {
  if (verdict === 'accept' || verdict === 'pass') return verdict;
  const { refusal, tags } = isObject(verdict) ? verdict : ({} as Record<string, unknown>);
  if (typeof refusal === 'string') return { refusal };
  if (refusal === undefined && isTextList(tags)) return { tags: [...tags] };
  throw new TypeError("it must return { tags }, { refusal }, 'accept' or 'pass'");
}
