import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';

export const ALL = { configure: '.*', write: '.*', read: '.*' };

/** A path with each value percent-encoded. */
export function path(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

/** Calls the API as one user. It sends the path as it is, where fetch would resolve `..`. */
export function apiAs(broker, login = 'guest:guest', options = {}) {
  const { protocol, hostname, port } = new URL(broker.httpUrl);
  const call = (method, path, body?, headers = {}) =>
    new Promise((resolve, reject) => {
      const send = protocol === 'https:' ? httpsRequest : httpRequest;
      const fullPath = path.startsWith('/') ? path : `/api/${path}`;
      send({ hostname, port, method, path: fullPath, auth: login, headers, ...options }, async (response) => {
        const answer = await text(response);
        const isJson = response.headers['content-type']?.includes('json');
        resolve({
          status: response.statusCode,
          headers: response.headers,
          text: answer,
          body: isJson ? JSON.parse(answer) : undefined,
        });
      })
        .on('error', reject)
        .end(body === undefined || Buffer.isBuffer(body) ? body : JSON.stringify(body));
    });
  const succeeding = (method) => async (path, body?) => {
    const answer = await call(method, path, body);
    expect(answer.status, answer.text).toBeLessThan(300);
    return answer.body;
  };
  return {
    call,
    get: succeeding('GET'),
    put: succeeding('PUT'),
    post: succeeding('POST'),
    delete: succeeding('DELETE'),
  };
}

/** Makes a vhost and a user of that name, who has all rights in it. Returns what `openChannel` takes. */
export async function addTenant(broker, name, tags = 'management') {
  const admin = apiAs(broker);
  await admin.put(path`vhosts/${name}`);
  await admin.put(path`users/${name}`, { password: 'secret', tags });
  await admin.put(path`permissions/${name}/${name}`, ALL);
  const url = {
    hostname: '127.0.0.1',
    port: broker.amqpPort,
    username: name,
    password: 'secret',
    vhost: encodeURIComponent(name),
  };
  return { url, api: apiAs(broker, `${name}:secret`) };
}
