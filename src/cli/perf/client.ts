import type { Channel } from '../../client/channel.js';
import { Connection } from '../../client/connection.js';
import type { Endpoint } from './endpoint.js';

export interface Target {
  endpoint: Endpoint;
  timeoutMs: number;
}

/** Connections to one broker that end together: the first failure of any is the failure of all. */
export class Client {
  private readonly connections: Connection[] = [];
  private readonly ending = new AbortController();

  constructor(private readonly target: Target) {}

  /** Runs `work`, and closes what it opened whatever happens. */
  static async use<T>(
    target: Target,
    work: (client: Client) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    signal?.throwIfAborted();
    const client = new Client(target);
    const interrupt = (): void => client.end(signal?.reason);
    signal?.addEventListener('abort', interrupt);
    try {
      const result = await work(client);
      await Promise.all(client.connections.map((connection) => connection.close()));
      return result;
    } catch (error) {
      throw client.ended.reason ?? error;
    } finally {
      signal?.removeEventListener('abort', interrupt);
      client.end(new Error('the client is closed'));
    }
  }

  static useOne<T>(target: Target, work: (channel: Channel) => Promise<T>, signal?: AbortSignal): Promise<T> {
    return Client.use(target, async (client) => work(await client.connect()), signal);
  }

  get ended(): AbortSignal {
    return this.ending.signal;
  }

  get blockedBy(): string | undefined {
    return this.connections.find((connection) => connection.blockedBy !== undefined)?.blockedBy;
  }

  /** Opens a connection, and returns its first channel. */
  async connect(): Promise<Channel> {
    this.ended.throwIfAborted();
    const { endpoint, timeoutMs } = this.target;
    const { host, port, isTls, label } = endpoint;
    const connection = new Connection(
      { host, port, tls: isTls ? {} : undefined, reusesBuffer: true },
      { label, callTimeoutMs: timeoutMs, onFailure: (error) => this.end(error) },
    );
    this.connections.push(connection);
    await connection.open({ ...endpoint, component: 'perf' });
    return openChannel(connection);
  }

  end(reason: unknown): void {
    this.ending.abort(reason);
    for (const connection of this.connections) connection.destroy(reason);
  }
}

/** A refusal or a nack on this channel fails the whole run. */
export function openChannel(connection: Connection): Promise<Channel> {
  return connection.openChannel({
    onClose: connection.fail,
    onConfirm: ({ nack, deliveryTag }) => {
      throw new Error(`the broker ${nack ? 'nacked' : 'unexpectedly confirmed'} message ${deliveryTag}`);
    },
  });
}
