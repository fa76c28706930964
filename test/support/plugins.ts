import { expect } from 'vitest';
import { openChannel, testBroker } from './broker.js';
import { captureLog } from './log.js';

/** A broker with these plugins. `log` fills with its warnings and errors. */
export async function pluggedBroker(plugins, options = {}) {
  const { logger, log } = captureLog('warn');
  return { broker: await testBroker({ plugins, logger, ...options }), log };
}

export function openAs(broker, username, password, vhost = '/') {
  const url = { hostname: '127.0.0.1', port: broker.amqpPort, username, password };
  return openChannel({ url: { ...url, vhost: encodeURIComponent(vhost) } });
}

export function publish(channel, exchange, key = '', options = {}) {
  channel.publish(exchange, key, Buffer.from('body'), options);
  return channel.waitForConfirms();
}

/** The error with which the broker closes the channel for a publish. */
export async function refusalOfPublish(channel, ...message) {
  const refusal = new Promise((resolve) => channel.once('error', resolve));
  await expect(publish(channel, ...message)).rejects.toThrow();
  return (await refusal).message;
}

export function depthsOf(channel, ...queues) {
  return Promise.all(queues.map(async (queue) => (await channel.checkQueue(queue)).messageCount));
}

export function failing(message) {
  return () => {
    throw new Error(message);
  };
}
