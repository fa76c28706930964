import { preconditionFailed } from '../base/errors.js';

export const HIDDEN_PASSWORD = '****';

/** Stricter than a URL, so that a password with a bare `/` or `?` cannot pass for a part that is shown. */
const URI =
  /^(amqps?):\/\/(?:([^:@/?#]*)(?::([^@/?#]*))?@)?(?:(\[[\da-fA-F:.]+\]|[\w.-]+)(?::(\d{1,5}))?)?(\/[^/@?#]*)?(?:\?([^@#]*))?$/;
const MECHANISMS = ['PLAIN', 'AMQPLAIN', 'EXTERNAL'] as const;
const LARGEST_PORT = 65_535;

/** `amqp://` alone would mean the vhost `/`. */
export function localUri(vhost: string, user?: string): string {
  return `amqp://${user === undefined ? '' : `${encodeURIComponent(user)}@`}/${encodeURIComponent(vhost)}`;
}

/** One end of a shovel, in RabbitMQ's URI form. With no host it is this broker. */
export class ShovelUri {
  readonly isLocal: boolean;
  readonly isTls: boolean;
  readonly host: string;
  readonly port: number;
  readonly vhost: string;
  readonly user: string | undefined;
  readonly password: string | undefined;
  readonly options: URLSearchParams;
  readonly mechanism: (typeof MECHANISMS)[number];
  readonly heartbeatSeconds: number;
  readonly timeoutMs: number;
  /** With no login and no options. */
  readonly bare: string;

  /** No refusal quotes the text, which may hold a password. */
  constructor(readonly text: string) {
    const parts = URI.exec(text);
    if (!parts) {
      throw preconditionFailed(
        'a URI has the form amqp://user:password@host:port/vhost or amqp:///vhost, with each part percent-encoded',
      );
    }
    const [, scheme, user, password, host = '', port, path = '', query] = parts;
    this.isLocal = host === '';
    this.isTls = scheme === 'amqps';
    this.host = host.replace(/^\[|\]$/g, '');
    this.port = Number(port ?? (this.isTls ? 5671 : 5672));
    if (this.port < 1 || this.port > LARGEST_PORT)
      throw preconditionFailed('the port of a URI is out of range');
    this.vhost = decoded(path.slice(1)) || '/';
    this.user = user ? decoded(user) : undefined;
    this.password = password === undefined ? undefined : decoded(password);
    this.options = new URLSearchParams(query);
    this.bare = `${scheme}://${host}${port ? `:${port}` : ''}${path}`;
    this.heartbeatSeconds = this.number('heartbeat', 10, 0xffff);
    this.timeoutMs = this.number('connection_timeout', 10_000, 3_600_000);
    const asked = this.options.get('auth_mechanism')?.toUpperCase() ?? 'PLAIN';
    const mechanism = MECHANISMS.find((each) => each === asked);
    if (!mechanism) throw preconditionFailed('auth_mechanism must be plain, amqplain or external');
    this.mechanism = mechanism;
  }

  /** The same for two URIs of one vhost at one address. */
  get place(): string {
    return `${this.isLocal ? '' : `${this.host.toLowerCase()}:${this.port}`}/${this.vhost}`;
  }

  /** The option `password` is that of a TLS key. */
  get masked(): string {
    return this.withPassword(`:${HIDDEN_PASSWORD}`).replace(/([?&]password=)[^&]*/g, `$1${HIDDEN_PASSWORD}`);
  }

  get isMasked(): boolean {
    return this.masked === this.text && (this.password !== undefined || this.options.has('password'));
  }

  /** A local end needs no password, so none is kept. */
  get toStore(): string {
    return this.isLocal ? this.withPassword('').replace(/\?.*/s, '') : this.text;
  }

  private withPassword(replacement: string): string {
    return this.text.replace(/^(\w+:\/\/[^:@]*):[^@]*@/, `$1${replacement}@`);
  }

  private number(option: string, otherwise: number, most: number): number {
    const text = this.options.get(option) ?? `${otherwise}`;
    if (/^\d+$/.test(text) && Number(text) <= most) return Number(text);
    throw preconditionFailed(`${option} must be a whole number up to ${most}`);
  }
}

function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    throw preconditionFailed('a URI has a % that does not start an encoded character');
  }
}
