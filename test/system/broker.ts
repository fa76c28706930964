import { afterAll, beforeAll } from 'vitest';

/** A Leveret for the tests of one file, or the broker at AMQP_URL and HTTP_URL. Both are set once they run. */
export function useBroker() {
  const target = { url: process.env.AMQP_URL ?? '', httpUrl: process.env.HTTP_URL ?? '' };
  if (target.url) return target;

  let broker: { url: string; httpUrl: string; close(): Promise<void> } | undefined;
  beforeAll(async () => {
    const { startBroker } = await import('../../src/index.ts');
    broker = await startBroker({ ephemeral: true, amqpPort: 0, httpPort: 0, logLevel: 'silent' });
    target.url = broker.url;
    target.httpUrl = broker.httpUrl;
  });
  afterAll(() => broker?.close());
  return target;
}
