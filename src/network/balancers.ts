import type { Server, Socket } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import type { Logger } from 'pino';
import { messageOf } from '../base/errors.js';
import { inRanges } from './address-ranges.js';
import { type ConnectionLimit, OVER_LIMIT_LINGER_MS } from './connection-limit.js';
import { type Ends, markProxied, peerOf } from './peer.js';
import { parseProxyHeader } from './proxy-header.js';

/** Long enough for TCP to send a lost packet again. */
const HEADER_TIMEOUT_MS = 5000;

/** The load balancers whose connections start with a PROXY header. */
export class Balancers {
  private readonly isListed: (address: string) => boolean;

  constructor(
    ranges: readonly string[],
    private readonly logger: Logger,
    private readonly timeoutMs = HEADER_TIMEOUT_MS,
  ) {
    this.isListed = inRanges(ranges);
  }

  /**
   * Reads the PROXY header before the server's own `connection` listeners see the socket, so that TLS, HTTP
   * or a messaging protocol starts after it.
   * @param limit counts sockets that wait for their header; an HTTP server counts its own
   */
  screen(server: Server, limit?: ConnectionLimit): Server {
    const listeners = server.listeners('connection');
    const serve = (socket: Socket): void => {
      for (const listener of listeners) listener.call(server, socket);
    };
    const noteForTls = server instanceof TlsServer ? this.carryOverTls(server) : undefined;
    return server.removeAllListeners('connection').on('connection', (socket: Socket) => {
      if (!this.isBalancer(socket)) return serve(socket);
      this.awaitHeader(socket, limit, (ends) => {
        if (!server.listening) return void socket.destroy();
        (noteForTls ?? markProxied)(socket, ends);
        serve(socket);
        // A TLS server reads the buffered bytes by itself, and the others need the socket resumed.
        if (!noteForTls) socket.resume();
      });
    });
  }

  private isBalancer(socket: Socket): boolean {
    return this.isListed(socket.remoteAddress ?? '');
  }

  /** TLS wraps the socket in a new one, so the header's addresses are found again by the TCP addresses. */
  private carryOverTls(server: TlsServer): typeof markProxied {
    const headers = new Map<string, { ends: Ends | undefined }>();
    const keyOf = (socket: Socket) => `${socket.remoteAddress} ${socket.remotePort} ${socket.localAddress}`;
    server.prependListener('secureConnection', (socket) => {
      if (this.isBalancer(socket)) markProxied(socket, headers.get(keyOf(socket))?.ends);
    });
    return (socket, ends) => {
      const [key, header] = [keyOf(socket), { ends }];
      headers.set(key, header);
      socket.once('close', () => headers.get(key) === header && headers.delete(key));
    };
  }

  /** Leaves the socket paused, with what came after the header still to be read. */
  private awaitHeader(
    socket: Socket,
    limit: ConnectionLimit | undefined,
    onHeader: (ends: Ends | undefined) => void,
  ): void {
    // Over the connection limit, the socket gets just enough time for its protocol to send a refusal.
    const isOverLimit = limit !== undefined && limit.count >= limit.most;
    const countedIn = isOverLimit ? undefined : limit;
    let bytes: Buffer = Buffer.alloc(0);
    const stopWaiting = (): void => {
      clearTimeout(timeout);
      socket.pause().off('data', onData).off('close', stopWaiting);
      if (countedIn) countedIn.count--;
    };
    const refuse = (reason: string): void => {
      this.logger.warn({ peer: peerOf(socket).name, reason }, 'connection refused');
      socket.destroy();
    };
    const parse = () => {
      try {
        return parseProxyHeader(bytes);
      } catch (error) {
        return void refuse(messageOf(error));
      }
    };
    const onData = (more: Buffer): void => {
      bytes = Buffer.concat([bytes, more]);
      const header = parse();
      if (!header) return;
      stopWaiting();
      if (bytes.length > header.size) socket.unshift(bytes.subarray(header.size));
      onHeader(header.ends);
    };
    const timeout = isOverLimit
      ? setTimeout(refuse, OVER_LIMIT_LINGER_MS, "the broker's connection limit is reached")
      : setTimeout(refuse, this.timeoutMs, 'no PROXY header came in time');
    if (countedIn) countedIn.count++;
    socket.on('data', onData).on('close', stopWaiting).on('error', ignore);
  }
}

/** A health check may reset its connection. A closure here would keep the first read in memory. */
function ignore(): void {}
