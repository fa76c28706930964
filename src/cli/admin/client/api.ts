import type { Writable } from 'node:stream';
import { counted } from '../../../display/format.js';
import { explainRefusal } from './refusals.js';
import type { Resource } from './resources.js';
import { type Answer, type Request, send } from './send.js';
import type { Target } from './target.js';

/** The management API. An answer other than success is thrown, in words that say what to do. */
export class Api {
  constructor(
    readonly target: Target,
    private readonly warn: (message: string) => void,
  ) {}

  async get<T>(resource: Resource): Promise<T> {
    return (await this.call('GET', resource)).body as T;
  }

  async put(resource: Resource, body: object): Promise<{ created: boolean }> {
    return { created: (await this.call('PUT', resource, { body })).status === 201 };
  }

  async post<T>(resource: Resource, body: object, options: Request = {}): Promise<T> {
    return (await this.call('POST', resource, { body, ...options })).body as T;
  }

  async delete(resource: Resource, options: Request = {}): Promise<void> {
    await this.call('DELETE', resource, options);
  }

  async download(resource: Resource, into: Writable): Promise<void> {
    await this.call('GET', resource, { into });
  }

  /** A GET that returns an error status and does not throw, for data that a command can do without. */
  probe(resource: Resource): Promise<Answer> {
    return send(this.target, 'GET', resource.path, {});
  }

  private async call(method: string, resource: Resource, options: Request = {}): Promise<Answer> {
    const answer = await send(this.target, method, resource.path, options);
    const { status } = answer;
    const missing = Number(answer.headers?.['x-missing-vhosts']);
    if (missing && status === 200)
      this.warn(
        `Incomplete: no leader has answered for ${counted(missing, 'vhost')}; see "leveret cluster status".`,
      );
    if (status === 200 && answer.body === undefined) throw this.notTheApi('something other than JSON');
    if (status >= 200 && status < 300) return answer;
    const { reason } = (answer.body ?? {}) as { reason?: unknown };
    if (status === 401) throw new Error(explainRefusal(this.target.user, String(reason ?? 'Login failed')));
    if (status === 404 && (reason === undefined || reason === 'Not Found'))
      throw await this.missing(resource, answer);
    if (status >= 500 && !reason) throw new Error(`the broker failed with HTTP ${status}; see its log`);
    if (reason === undefined) throw this.notTheApi(`HTTP ${status}`);
    throw new Error(typeof reason === 'string' ? reason : JSON.stringify(reason));
  }

  private async missing(resource: Resource, { body }: Answer): Promise<Error> {
    // A whole collection is never missing.
    if (!body || !resource.path.includes('/')) return this.notTheApi('HTTP 404');
    for (const needed of resource.needs) {
      if ((await this.probe(needed)).status === 404) return new Error(`${needed.label} not found`);
    }
    return new Error(`${resource.label} not found`);
  }

  private notTheApi(what: string): Error {
    return new Error(`${this.target.url} answered with ${what}; check that --url names the management API`);
  }
}
