import { once } from 'node:events';
import type { AddressInfo, Server, Socket } from 'node:net';
import type { Logger } from 'pino';
import { codeOf, messageOf, StartupError } from '../base/errors.js';
import { asUrlHost } from './peer.js';

const BACKLOG = 4096;
/** A port that the system picked for IPv4 may be taken for IPv6. */
const TRIES_FOR_A_FREE_PORT = 10;

export interface Listener {
  readonly port: number;
  /** Stops accepting, and resolves once the sockets that it accepted have closed. */
  close(): Promise<void>;
  dropSockets(): void;
}

export interface ListenOptions {
  bind: string;
  port: number;
  /** Names the port in errors. */
  purpose: string;
  createServer(): Server;
  logger: Logger;
}

/** The host by which a client on this machine reaches a listener. */
export function hostFor(bind: string): string {
  return ['localhost', '0.0.0.0', '::'].includes(bind) ? '127.0.0.1' : asUrlHost(bind);
}

/** `localhost` means both loopback addresses, since clients differ in which they try. */
export async function listen(options: ListenOptions, triesLeft = TRIES_FOR_A_FREE_PORT): Promise<Listener> {
  const servers: Server[] = [];
  const sockets = new Set<Socket>();
  const track = (socket: Socket) => sockets.add(socket.once('close', () => sockets.delete(socket)));
  const dropSockets = (): void => {
    for (const socket of sockets) socket.destroy();
  };
  const close = async (): Promise<void> => {
    await Promise.all(servers.map((server) => new Promise((resolve) => server.close(resolve))));
  };
  let { port } = options;
  for (const host of options.bind === 'localhost' ? ['127.0.0.1', '::1'] : [options.bind]) {
    const server = options.createServer().on('connection', track).listen({ host, port, backlog: BACKLOG });
    try {
      await once(server, 'listening');
    } catch (error) {
      const isTaken = codeOf(error) === 'EADDRINUSE';
      // The second address is optional: many containers have no IPv6.
      if (servers.length > 0 && !isTaken) continue;
      dropSockets();
      await close();
      if (isTaken && options.port === 0 && triesLeft > 1) return listen(options, triesLeft - 1);
      const problem = isTaken ? 'the port is in use' : messageOf(error);
      const message = `cannot listen for ${options.purpose} on ${asUrlHost(host)}:${port}: ${problem}`;
      throw new StartupError('PORT_UNAVAILABLE', message, { cause: error });
    }
    // Such as running out of file descriptors, which must not end the process.
    server.on('error', (err) => options.logger.error({ err }, 'cannot accept a connection'));
    servers.push(server);
    port = (server.address() as AddressInfo).port;
  }
  return { port, close, dropSockets };
}
