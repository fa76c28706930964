import { isIP } from 'node:net';
import { checkServerIdentity, createSecureContext, type SecureContext } from 'node:tls';
import { Client, type ClientDuplexStream, credentials, Metadata } from '@grpc/grpc-js';
import { messageOf, StartupError } from '../../base/errors.js';
import { readPemFiles } from '../../base/pem-files.js';
import type { ClusterSettings } from '../../config/cluster-settings.js';
import { isStaleLogin, isWriteRefusal } from './errors.js';
import { type Method, Methods } from './messages.js';

const LOGIN_MS = 3000;
const CHANNEL_OPTIONS = {
  'grpc.enable_http_proxy': 0,
  'grpc.enable_channelz': 0,
  'grpc.max_receive_message_length': -1,
  // Otherwise a new client would reuse the dead connection of the previous one.
  'grpc.use_local_subchannel_pool': 1,
};

type Work<T> = (client: Client, metadata: Metadata) => Promise<T>;

interface Connection {
  readonly client: Client;
  readonly metadata: Promise<Metadata>;
}

/** Talks to one of etcd's members, and goes on to the next after a failure. It repeats nothing that may have had an effect. */
export class Endpoints {
  private current: Connection | undefined;
  private readonly streams = new WeakMap<Client, ClientDuplexStream<object, object>>();
  private turn = 0;
  private isClosed = false;

  private constructor(
    private readonly settings: ClusterSettings,
    private readonly tls: SecureContext,
  ) {}

  static async create(settings: ClusterSettings): Promise<Endpoints> {
    const { etcdCa, etcdKey, etcdCert } = settings;
    try {
      const pems = await readPemFiles({ ca: etcdCa, cert: etcdCert, key: etcdKey });
      return new Endpoints(settings, createSecureContext(pems));
    } catch (cause) {
      throw new StartupError('INVALID_OPTION', `cannot use the TLS files for etcd: ${messageOf(cause)}`, {
        cause,
      });
    }
  }

  call<T>(method: Method, request: object, timeoutMs: number): Promise<T> {
    return this.use((client, metadata) => ask<T>(client, method, request, metadata, timeoutMs));
  }

  /** One request and its answer on a stream, which stays open until then: `etcd grpc-proxy` does not answer on a half-closed one. */
  exchange<T>(method: Method, request: object, timeoutMs: number): Promise<T> {
    return this.use(
      (client, metadata) =>
        new Promise((resolve, reject) => {
          const stream = client.makeBidiStreamRequest(method.path, method.encode, method.decode, metadata, {
            deadline: Date.now() + timeoutMs,
          });
          stream.on('error', reject).on('status', () => reject(new Error('etcd has sent no answer')));
          stream.on('data', (answer: T) => {
            resolve(answer);
            stream.end();
          });
          stream.write(request);
        }),
    );
  }

  /** Resolves when the stream ends. */
  listen(method: Method, request: object, onAnswer: () => void): Promise<void> {
    return this.use(
      (client, metadata) =>
        new Promise((resolve, reject) => {
          const stream = client.makeBidiStreamRequest(method.path, method.encode, method.decode, metadata);
          this.streams.set(client, stream.on('data', onAnswer).on('error', reject).on('end', resolve));
          stream.write(request);
        }),
    );
  }

  close(): void {
    this.isClosed = true;
    this.drop();
  }

  /** Logs in again and retries once if the token is stale: it expires, and a JWT also ends when etcd's roles change. */
  private use<T>(work: Work<T>): Promise<T> {
    return this.useOnce(work).catch((error) =>
      isStaleLogin(error) ? this.useOnce(work) : Promise.reject(error),
    );
  }

  private async useOnce<T>(work: Work<T>): Promise<T> {
    if (this.isClosed) throw new Error('the node is stopping');
    this.current ??= this.connect();
    const connection = this.current;
    let metadata: Metadata | undefined;
    try {
      metadata = await connection.metadata;
      return await work(connection.client, metadata);
    } catch (error) {
      // Keep the connection after a refused write: every member would refuse it, and a login costs a password
      // check.
      if (this.current === connection && !(metadata && isWriteRefusal(error))) this.drop();
      throw error;
    }
  }

  private connect(): Connection {
    const { etcd, etcdUser: name, etcdPassword: password } = this.settings;
    const client = this.clientFor(new URL(etcd[this.turn++ % etcd.length] as string));
    const logIn = async (): Promise<Metadata> => {
      const metadata = new Metadata();
      // A member that is cut off from the others then fails at once.
      metadata.set('hasleader', 'true');
      if (name)
        metadata.set(
          'token',
          (await ask<{ token: string }>(client, Methods.logIn, { name, password }, metadata, LOGIN_MS)).token,
        );
      return metadata;
    };
    return { client, metadata: logIn() };
  }

  private clientFor({ protocol, host, hostname, port }: URL): Client {
    const target = port ? host : `${host}:${protocol === 'https:' ? 443 : 80}`;
    if (protocol === 'http:') return new Client(target, credentials.createInsecure(), CHANNEL_OPTIONS);
    const name = hostname.replace(/^\[|\]$/g, '');
    const tls = credentials.createFromSecureContext(this.tls, {
      checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
    });
    // TLS forbids an address as the server's name, and the library would send it as one.
    return new Client(target, tls, {
      ...CHANNEL_OPTIONS,
      ...(isIP(name) && { 'grpc.ssl_target_name_override': 'etcd' }),
    });
  }

  private drop(): void {
    const client = this.current?.client;
    this.current = undefined;
    if (client) this.streams.get(client)?.cancel();
    client?.close();
  }
}

function ask<T>(
  client: Client,
  method: Method,
  request: object,
  metadata: Metadata,
  timeoutMs: number,
): Promise<T> {
  const options = { deadline: Date.now() + timeoutMs };
  return new Promise((resolve, reject) =>
    client.makeUnaryRequest(
      method.path,
      method.encode,
      method.decode,
      request,
      metadata,
      options,
      (error, answer) => (error ? reject(error) : resolve(answer as T)),
    ),
  );
}
