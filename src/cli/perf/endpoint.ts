export interface Endpoint {
  isTls: boolean;
  host: string;
  port: number;
  username: string;
  password: string;
  vhost: string;
  /** Host and port, which are safe to print. */
  label: string;
}

/** Its errors never quote the URL, which may hold a password. */
export function parseEndpoint(text: string): Endpoint {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const isTls = url?.protocol === 'amqps:';
  // An @ after the host means that an unencoded password was cut short, and its start taken for the port.
  if (
    !url ||
    (!isTls && url.protocol !== 'amqp:') ||
    `${url.pathname}${url.search}${url.hash}`.includes('@')
  ) {
    throw invalidUrl();
  }
  const hostname = url.hostname || 'localhost';
  const port = Number(url.port || (isTls ? 5671 : 5672));
  const hasLogin = url.username !== '' || url.password !== '';
  return {
    isTls,
    host: hostname.replace(/^\[(.*)\]$/, '$1'),
    port,
    username: hasLogin ? decode(url.username) : 'guest',
    password: hasLogin ? decode(url.password) : 'guest',
    vhost: decode(url.pathname.slice(1)) || '/',
    label: `${hostname}:${port}`,
  };
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    throw invalidUrl();
  }
}

function invalidUrl(): Error {
  return new Error(
    'the URL must look like amqp[s]://user:password@host:port/vhost, with each part percent-encoded',
  );
}
