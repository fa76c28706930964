import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from './client.js';

const TIMEOUT_MS = 45_000;

export class Stall extends Error {}

/** Until it is struck, a broker has no reason to close a client or to stall. */
export async function waitFor(
  what: string,
  clients: Client[],
  isDone: () => boolean | Promise<boolean>,
  everyMs = 1,
) {
  const deadline = performance.now() + TIMEOUT_MS;
  for (;;) {
    const cause = clients.find((client) => client.failure)?.failure;
    if (cause) throw new Error(`a client failed while waiting for ${what}: ${cause.message}`, { cause });
    if (await isDone()) return;
    if (performance.now() > deadline) throw new Stall(`the broker stalled: still waiting for ${what}`);
    await sleep(everyMs);
  }
}
