import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { onTestFinished, vi } from 'vitest';
import { startBroker } from '../../src/index.js';

export async function temporaryFolder() {
  const path = await mkdtemp(join(tmpdir(), 'leveret-test-'));
  onTestFinished(() => rm(path, { recursive: true, force: true }));
  return path;
}

/** A broker in this process, closed when the test ends. Ephemeral unless given a `dataDir`. */
export async function testBroker(options = {}) {
  const data = 'dataDir' in options ? {} : { ephemeral: true };
  const broker = await startBroker({ amqpPort: 0, httpPort: 0, logLevel: 'silent', ...data, ...options });
  onTestFinished(() => broker.close());
  return broker;
}

/** A confirm channel on a connection of its own. `closed` resolves with the error that ended the connection. */
export async function openChannel(broker) {
  const connection = await connect(broker.url, { noDelay: true });
  const closed = new Promise((resolve) => connection.on('close', resolve));
  connection.on('error', () => {});
  const channel = await connection.createConfirmChannel();
  channel.on('error', () => {});
  return { connection, channel, closed };
}

export function until(condition, timeout = 30_000) {
  return vi.waitUntil(condition, { timeout, interval: 20 });
}

export const GUEST_LOGIN = { authorization: `Basic ${btoa('guest:guest')}` };

export async function api(broker, path) {
  return (await fetch(`${broker.httpUrl}/api/${path}`, { headers: GUEST_LOGIN })).json();
}

export { bytesIn, filesIn } from './files.js';
