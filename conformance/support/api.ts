export interface Login {
  name: string;
  password: string;
}

/** A client of the management API. Paths start after `/api`, and a string body is sent as it is. */
export class Api {
  constructor(
    readonly url: string,
    readonly login: Login,
  ) {}

  as(login: Login) {
    return new Api(this.url, login);
  }

  async request(method: string, path: string, body?: unknown, headers = {}) {
    const credentials = Buffer.from(`${this.login.name}:${this.login.password}`).toString('base64');
    const response = await fetch(`${this.url}/api${path}`, {
      method,
      headers: { authorization: `Basic ${credentials}`, 'content-type': 'application/json', ...headers },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = text && response.headers.get('content-type')?.includes('json');
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
  }

  /** The status and body, to compare with an expected answer. */
  async answer(method: string, path: string, body?: unknown) {
    const answer = await this.request(method, path, body);
    return { status: answer.status, body: answer.body };
  }

  async status(method: string, path: string, body?: unknown) {
    return (await this.request(method, path, body)).status;
  }

  // These four give the body, and throw unless the request succeeds.

  get(path: string) {
    return this.#succeed('GET', path);
  }

  put(path: string, body: unknown = {}) {
    return this.#succeed('PUT', path, body);
  }

  post(path: string, body: unknown = {}) {
    return this.#succeed('POST', path, body);
  }

  delete(path: string) {
    return this.#succeed('DELETE', path);
  }

  /** The `name` of each item of a list. */
  async names(path: string): Promise<string[]> {
    return (await this.get(path)).map((item) => item.name);
  }

  async #succeed(method: string, path: string, body?: unknown) {
    const answer = await this.request(method, path, body);
    if (answer.status < 300) return answer.body;
    throw new Error(`${method} /api${path} gave ${answer.status} ${JSON.stringify(answer.body)}`);
  }
}

export const FULL_RIGHTS = { configure: '.*', write: '.*', read: '.*' };
export const NO_RIGHTS = { configure: '', write: '', read: '' };

export function amqpUrlFor(url: string, login: Login, vhost: string) {
  return Object.assign(new URL(url), {
    username: encodeURIComponent(login.name),
    password: encodeURIComponent(login.password),
    pathname: `/${encodeURIComponent(vhost)}`,
  }).href;
}
