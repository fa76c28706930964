import { connect } from 'amqplib';

export const OTHER_VHOST = 'other';

export interface Broker {
  url: string;
  /** The management API, if the run has one. It takes the same login. */
  httpUrl: string | undefined;
  host: string;
  port: number;
  user: string;
  password: string;
  vhost: string;
  product: string;
  version: string;
  hasOtherVhost: boolean;
}

declare module 'vitest' {
  interface ProvidedContext {
    broker: Broker;
  }
}

/** Asks the broker at a URL what it is, once for the whole run. */
export async function describeBroker(url: string, httpUrl?: string): Promise<Broker> {
  const { hostname, port, username, password, pathname } = new URL(url);
  return {
    url,
    httpUrl: httpUrl?.replace(/\/$/, '') || undefined,
    host: hostname.replace(/^\[|\]$/g, ''),
    port: Number(port || 5672),
    user: decodeURIComponent(username) || 'guest',
    password: decodeURIComponent(password) || 'guest',
    vhost: decodeURIComponent(pathname.slice(1)) || '/',
    ...(await productAt(url)),
    hasOtherVhost: await productAt(withVhost(url, OTHER_VHOST)).then(Boolean, () => false),
  };
}

export function withVhost(url: string, vhost: string) {
  return Object.assign(new URL(url), { pathname: `/${encodeURIComponent(vhost)}` }).href;
}

async function productAt(url: string) {
  const model = await connect(url);
  await model.close();
  const { product, version } = model.connection.serverProperties;
  return { product, version };
}
