import { setTimeout as sleep } from 'node:timers/promises';

/** Long enough for a busy machine, and for the broker's 10 s handshake timeout. */
export const PATIENCE_MS = 20_000;

/** Resolves with the first truthy result of `check`. */
export async function until<T>(what: string, check: () => T | Promise<T>) {
  const deadline = Date.now() + PATIENCE_MS;
  for (let pause = 1; ; pause = Math.min(pause * 2, 25)) {
    const result = await check();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await sleep(pause);
  }
}
