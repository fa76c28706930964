import { createServer as createHttpServer, type RequestListener } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { createServer, type Server, type Socket } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import type { Logger } from 'pino';
import type { Certificates } from './certificates.js';
import { MOST_HTTP_CONNECTIONS } from './connection-limit.js';
import { type Listener, listen } from './listener.js';

export type Protocol = 'amqp' | 'amqps' | 'http' | 'https';

const SOCKET_OPTIONS = { noDelay: true, keepAlive: true };

export interface Services {
  onAmqpSocket(socket: Socket): void;
  onHttpRequest: RequestListener;
}

function limited<S extends Server>(server: S): S {
  return Object.assign(server, { maxConnections: MOST_HTTP_CONNECTIONS });
}

/** All the ports that a broker listens on. */
export class FrontDoor {
  readonly listeners = new Map<Protocol, Listener>();

  constructor(
    readonly bind: string,
    readonly certificates: Certificates | undefined,
    private readonly logger: Logger,
  ) {}

  async open(
    ports: Record<Protocol, number | 'off'>,
    { onAmqpSocket, onHttpRequest }: Services,
  ): Promise<void> {
    const { bind, certificates, logger } = this;
    const servers: [Protocol, (() => Server) | undefined][] = [
      ['amqp', () => createServer(SOCKET_OPTIONS, onAmqpSocket)],
      ['http', () => limited(createHttpServer(onHttpRequest))],
      [
        'amqps',
        certificates &&
          (() =>
            certificates.secure((tls) => createTlsServer({ ...SOCKET_OPTIONS, ...tls }, onAmqpSocket), true)),
      ],
      [
        'https',
        certificates &&
          (() => certificates.secure((tls) => limited(createHttpsServer(tls, onHttpRequest)), false)),
      ],
    ];
    for (const [protocol, create] of servers) {
      const port = ports[protocol];
      if (!create || port === 'off') continue;
      this.listeners.set(
        protocol,
        await listen({ bind, port, purpose: protocol.toUpperCase(), createServer: create, logger }),
      );
    }
  }

  /** Stops accepting, waits for `farewells`, and then drops the sockets that are left. */
  async close(farewells: () => Promise<void>): Promise<void> {
    const closed = Array.from(this.listeners.values(), (listener) => listener.close());
    await farewells();
    for (const listener of this.listeners.values()) listener.dropSockets();
    await Promise.all(closed);
  }
}
