import { afterAll, beforeAll } from 'vitest';

/** A Leveret for the tests of one file, or the broker at AMQP_URL. `url` is set once they run. */
export function useBroker() {
  const target = { url: process.env.AMQP_URL ?? '' };
  if (target.url) return target;

  let broker: { url: string; close(): Promise<void> } | undefined;
  beforeAll(async () => {
    const { startBroker } = await import('../../src/index.ts');
    broker = await startBroker({ ephemeral: true, amqpPort: 0, httpPort: 0, logLevel: 'silent' });
    target.url = broker.url;
  });
  afterAll(() => broker?.close());
  return target;
}
