import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';

/** Long enough for a busy machine, and for the broker's 10 s handshake timeout. */
export const TIMEOUT_MS = 20_000;

/** Resolves with the first truthy result of `check`. */
export async function until<T>(what: string, check: () => T | Promise<T>) {
  const deadline = Date.now() + TIMEOUT_MS;
  for (let pause = 1; ; pause = Math.min(pause * 2, 25)) {
    const result = await check();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await sleep(pause);
  }
}

/** An `expect` that reads again until it holds, for RabbitMQ's figures, which lag. */
export function eventually<T>(read: () => T | Promise<T>) {
  return expect.poll(read, { timeout: TIMEOUT_MS, interval: 50 });
}
