import { readFileSync } from 'node:fs';

const MOST_CONNECTIONS = 100_000;
export const MOST_HTTP_CONNECTIONS = 4096;
/** How long a socket over the connection limit stays open, so that its client can read the refusal. */
export const OVER_LIMIT_LINGER_MS = 100;

/** Counts the connections of all messaging protocols together. */
export interface ConnectionLimit {
  readonly most: number;
  count: number;
}

/** Leaves a quarter of the process's file descriptors to storage and HTTP, which must not run out because of clients. */
export function defaultConnectionLimit(): number {
  try {
    const files = Number(/^Max open files\s+(\d+)/m.exec(readFileSync('/proc/self/limits', 'latin1'))?.[1]);
    return Math.min(Math.floor(files * 0.75) || MOST_CONNECTIONS, MOST_CONNECTIONS);
  } catch {
    return MOST_CONNECTIONS;
  }
}
