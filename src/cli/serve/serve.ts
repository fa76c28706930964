import { resolve } from 'node:path';
import { type Logger, pino } from 'pino';
import { PRODUCT_VERSION } from '../../base/product.js';
import type { LogLevel, Settings } from '../../config/settings.js';
import { startBroker } from '../../index.js';

/** Runs a broker until SIGTERM or SIGINT. */
export async function serve(settings: Settings): Promise<void> {
  // The handlers stay: npm and a terminal both pass on Ctrl-C, and the second must not cut the flush short.
  const signalled = new Promise<string>((onSignal) => process.on('SIGTERM', onSignal).on('SIGINT', onSignal));
  const logger = await createLogger(settings.logLevel);
  const broker = await startBroker({ ...settings, logger });
  const amqp = `amqp://${new URL(broker.url).host}`;
  logger.info(
    { version: PRODUCT_VERSION, amqp, http: broker.httpUrl, dataDir: resolve(settings.dataDir) },
    'Leveret is ready',
  );

  logger.info({ signal: await signalled }, 'stopping');
  await broker.close();
  logger.info('stopped');
}

async function createLogger(level: LogLevel): Promise<Logger> {
  if (!process.stdout.isTTY) return pino({ level });
  const { default: pretty } = await import('pino-pretty');
  return pino({ level }, pretty({ sync: true, singleLine: true, ignore: 'pid,hostname' }));
}
