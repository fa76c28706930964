import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { until } from './broker.js';
import { apiAs, path } from './http.js';
import { consumeNumbered, numbersOf } from './numbered.js';
import { HOST } from './processes.js';

/** The shovels of one vhost, through the API. An end with no URI is that vhost. */
export function shovelsOf(broker, vhost = '/', api = apiAs(broker)) {
  const here = path`amqp:///${vhost}`;
  const at = (name) => path`parameters/shovel/${vhost}/${name}`;
  const body = (value) => ({
    value: { 'src-uri': here, 'dest-uri': here, 'reconnect-delay': 0.05, ...value },
  });
  const status = (name) => api.get(path`shovels/vhost/${vhost}/${name}`);
  return {
    status,
    put: (name, value) => api.put(at(name), body(value)),
    attempt: (name, value) => api.call('PUT', at(name), body(value)),
    delete: (name) => api.delete(at(name)),
    restart: (name) => api.delete(path`shovels/vhost/${vhost}/${name}/restart`),
    redrive: (name, request = {}) => api.post(path`shovels/vhost/${vhost}/${name}/redrive`, request),
    reaches: (name, facts) =>
      expect.poll(() => status(name), { timeout: 30_000, interval: 10 }).toMatchObject(facts),
    isGone: (name) => until(async () => (await api.call('GET', at(name))).status === 404),
  };
}

/** A way to a broker that can be cut, so that a shovel loses one end while the test keeps its own connections. */
export async function lineTo(broker) {
  const url = new URL(broker.url);
  const port = Number(url.port);
  const sockets = new Set<Socket>();
  const answering = new Set<Socket>();
  let isCut = false;
  const server = createServer({ noDelay: true }, (near) => {
    if (isCut) return near.destroy();
    const far = connect({ host: HOST, port, noDelay: true });
    answering.add(far);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on('error', () => {}).on('close', () => to.destroy());
      from.pipe(to);
    }
  }).listen(0, HOST);
  await once(server, 'listening');
  const cut = () => {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    cut();
    server.close();
  });
  url.port = `${(server.address() as AddressInfo).port}`;
  const mend = () => {
    isCut = false;
  };
  const holdAnswers = () => {
    for (const socket of answering) socket.pause();
    return () => {
      for (const socket of answering) socket.resume();
    };
  };
  return { url: url.href, cut, mend, holdAnswers };
}

export function reachesDepth(channel, queue, depth) {
  return expect
    .poll(async () => (await channel.checkQueue(queue)).messageCount, { timeout: 30_000, interval: 10 })
    .toBe(depth);
}

/** The numbers of all that a queue holds. */
export async function drain(channel, queue) {
  const { messageCount } = await channel.checkQueue(queue);
  return messageCount === 0 ? [] : numbersOf(await consumeNumbered(channel, queue, messageCount));
}

export function sorted(numbers) {
  return [...numbers].sort((a, b) => a - b);
}
