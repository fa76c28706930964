import { once } from 'node:events';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Condition } from '../../src/base/condition.js';
import { Forwarding } from '../../src/cluster/forwarding.js';
import { Heartbeats } from '../../src/cluster/peers/heartbeats.js';
import { Peers } from '../../src/cluster/peers/peers.js';
import { until } from '../support/broker.js';

const logger = pino({ level: 'silent' });
const NEVER = () => new Promise(() => {});

/** The cluster ports of the nodes a and b, with no etcd. */
async function twoPeers() {
  const state = { view: { members: new Map() }, changed: new Condition() };
  const [a, b] = ['a', 'b'].map((name) => new Peers(name, Buffer.alloc(32, 1), state, logger));
  for (const peers of [a, b]) {
    state.view.members.set(peers.name, { host: '127.0.0.1', port: await peers.listen('127.0.0.1', 0) });
    peers.serve('open', async ({ answer }) => answer(true));
    onTestFinished(() => peers.close());
  }
  return { a, b, state };
}

test('calls to a node whose pulse never begins are dropped, and calls from it are not', async () => {
  const { a, b, state } = await twoPeers();
  b.serve('pulse', NEVER);
  const incoming = new Promise((resolve) =>
    a.serve('kept', async (call) => resolve(call) ?? call.answer(true)),
  );
  const { link } = await a.open('b', 'open', {});
  await b.open('a', 'kept', {});
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const broker = { context: { logger }, connections: { usageElsewhere: new Map() } };
  new Heartbeats(broker, state, a, 'life', stopping.signal).review();

  await until(() => link.isClosed);
  expect((await incoming).link.isClosed).toBe(false);
});

test('a call that waits for its answer ends with the lease of its node, and an answered one stays', async () => {
  const { a, b, state } = await twoPeers();
  b.serve('slow', NEVER);
  const { link } = await a.open('b', 'open', {});
  const waiting = a.open('b', 'slow', {}, 20_000);
  state.view.members.delete('b');
  a.review();
  await expect(waiting).rejects.toThrow('node b is not running');
  expect(link.isClosed).toBe(false);
});

test('a forwarded client that is gone by the time that its vhost opens is not served', async () => {
  const { b, state } = await twoPeers();
  const [serve, accept] = [vi.spyOn(b, 'serve'), vi.fn()];
  const vhosts = new Map();
  new Forwarding({ peers: b, state, broker: { vhosts } }, accept);
  const { link } = await b.open('a', 'open', {});
  const serving = serve.mock.calls[0][1]({ request: { vhost: '/' }, link, answer() {} });
  await once(link.socket.destroy(), 'close');
  vhosts.set('/', { isRunning: true });
  state.changed.notify();
  await serving;
  expect(accept).not.toHaveBeenCalled();
});
