import type { IncomingMessage } from 'node:http';
import type { Writable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { codeOf, messageOf } from '../../../base/errors.js';
import type { Target } from './target.js';

export interface Request {
  /** Bytes go as they are, and anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
  /** The answer comes when the work is done, however long that takes. */
  isSlow?: boolean;
  /** Takes the body of a 200 answer, which then counts as a 204. */
  into?: Writable;
}

export interface Answer {
  status: number;
  /** Undefined if it is empty or not JSON. */
  body: unknown;
  headers?: IncomingMessage['headers'];
}

const ADVICE: [code: RegExp, advice: string][] = [
  [/^ECONNREFUSED$/, 'start the broker with "leveret serve", or name another with --url'],
  [/^(ENOTFOUND|EAI_AGAIN)$/, 'check the host name in --url or LEVERET_URL'],
  [/SELF_SIGNED|^UNABLE_TO_(VERIFY|GET_ISSUER)/, 'name the authority that signed its certificate with --ca'],
  [/^(EPROTO|ERR_SSL_WRONG_VERSION_NUMBER)$/, 'if that port has no TLS, use http://'],
  [/^HPE_/, 'that is not an HTTP port; the API is usually on 15672'],
  [/^(ECONNRESET|EPIPE)$/, 'check that the broker is still up, and the port and scheme of --url'],
];

/** Uses `node:http`, since `fetch` would resolve a name such as `..` out of the path. */
export async function send(target: Target, method: string, path: string, options: Request): Promise<Answer> {
  const { url, user, password, ca, timeoutSeconds } = target;
  const { request } = url.protocol === 'https:' ? await import('node:https') : await import('node:http');
  const { body, headers, isSlow } = options;
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const outgoing = request(url, {
        method,
        path: `${url.pathname}api/${path}`,
        auth: `${user}:${password}`,
        headers: { ...(body !== undefined && { 'content-type': 'application/json' }), ...headers },
        timeout: isSlow ? 0 : timeoutSeconds * 1000,
        agent: false,
        ca,
      });
      outgoing.on('response', resolve).on('error', reject);
      outgoing.on('timeout', () =>
        outgoing.destroy(new Error(`silent for ${timeoutSeconds} s; see --timeout`)),
      );
      outgoing.end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
    });
    if (options.into && response.statusCode === 200) {
      await pipeline(response, options.into);
      return { status: 204, body: undefined };
    }
    return {
      status: response.statusCode ?? 0,
      body: parse(await buffer(response)),
      headers: response.headers,
    };
  } catch (error) {
    if (Object(error).syscall === 'write' && options.into?.errored === error)
      throw new Error(`cannot write the file: ${messageOf(error)}`);
    const code = String(codeOf(error));
    const advice = ADVICE.find(([pattern]) => pattern.test(code))?.[1];
    throw new Error(
      `no answer from ${url.origin} (${advice ? `${code}): ${advice}` : `${messageOf(error) || code})`}`,
    );
  }
}

function parse(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}
