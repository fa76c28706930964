import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { testBroker } from '../../support/broker.js';
import { leveret } from '../../support/cli.js';
import { nodeOptions } from '../../support/cluster.js';
import { apiAs } from '../../support/http.js';
import { captureLog } from '../../support/log.js';

export const LOGIN = { etcdUser: 'leveret', etcdPassword: 'pw' };
export const AS_ROOT = '--user=root:root';

/** A node in this process, on any etcd, with what it has logged and its metrics. */
export async function loggingNode(etcd, name, options = {}, { logger, logged } = captureLog('info')) {
  const node = await testBroker({ ...nodeOptions(etcd, name), logger, ...options });
  const api = apiAs(node);
  return {
    ...node,
    name,
    api,
    cli: (...words) => leveret(...words, '--url', node.httpUrl),
    logged,
    async metric(name) {
      const { text } = await api.call('GET', '/metrics');
      return Number(new RegExp(`^leveret_cluster_${name} (.*)`, 'm').exec(text)?.[1]);
    },
  };
}

/** Switches logins on, with one for the nodes that is limited to their prefix. */
export async function requireLogin(etcd, ...flags) {
  const steps = [
    'user add root:root',
    'role add root',
    'user grant-role root root',
    'user add leveret:pw',
    'role add broker',
    'role grant-permission --prefix broker readwrite /leveret/',
    'user grant-role leveret broker',
    'auth enable',
  ];
  for (const step of steps) await etcd.control(...flags, ...step.split(' '));
}

export async function revisionOf(etcd, ...flags) {
  return JSON.parse(await etcd.control('get', 'any', '--write-out=json', ...flags)).header.revision;
}

/** A way to etcd that can be cut. */
export async function lineTo(etcd) {
  const sockets = [];
  const line = {
    url: '',
    isCut: false,
    /** The line is cut at the first bytes for which this is true, and those get no further. */
    cutsAt: (_text, _isAnswer) => false,
    /** The same, but only one connection ends. */
    dropsAt: (_text) => false,
    cut() {
      line.isCut = true;
      for (const socket of sockets.splice(0)) socket.destroy();
    },
  };
  const relay = (from, to, isAnswer) => {
    sockets.push(
      from
        .setNoDelay()
        .on('error', () => {})
        .on('end', () => to.end()),
    );
    from.on('data', (bytes) => {
      const text = bytes.toString('latin1');
      if (line.cutsAt(text, isAnswer)) line.cut();
      else if (line.dropsAt(text)) for (const side of [from, to]) side.destroy();
      else to.write(bytes);
    });
  };
  const server = createServer((socket) => {
    if (line.isCut) return socket.destroy();
    const onward = connect(new URL(etcd.url).port, '127.0.0.1');
    relay(socket, onward, false);
    relay(onward, socket, true);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  line.url = `http://127.0.0.1:${server.address().port}`;
  return line;
}

/** Flags for an etcd that `fill` soon fills. */
export const SMALL = ['--quota-backend-bytes=1000000'];

export async function fill(etcd) {
  for (;;) {
    const error = await etcd.control('put', 'other', 'x'.repeat(120_000)).catch((error) => error);
    if (error instanceof Error) return expect(error.stderr).toContain('database space exceeded');
  }
}
