import { request } from 'node:http';
import { buffer } from 'node:stream/consumers';

export interface TimedAnswer {
  body: Buffer;
  /** From before the connection opens to the last byte. */
  ms: number;
}

/**
 * A GET as guest, or a POST if there is a body. It does not use fetch, which gives up after five minutes,
 * and would ask for a compressed answer.
 */
export function timeRequest(url: string, signal: AbortSignal, body?: string): Promise<TimedAnswer> {
  const method = body === undefined ? 'GET' : 'POST';
  const headers = { 'content-type': 'application/json' };
  const startedAt = performance.now();
  return new Promise((resolve, reject) => {
    const sent = request(url, { method, headers, auth: 'guest:guest', agent: false, signal }, (response) => {
      buffer(response).then((answer) => {
        if ((response.statusCode as number) < 300)
          resolve({ body: answer, ms: performance.now() - startedAt });
        else reject(new Error(`${method} ${url} gave ${response.statusCode} ${answer.subarray(0, 500)}`));
      }, reject);
    });
    sent.on('error', reject).end(body);
  });
}

export async function getJson<T>(url: string, signal: AbortSignal): Promise<T> {
  return JSON.parse((await timeRequest(url, signal)).body.toString());
}
