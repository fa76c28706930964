import { pino } from 'pino';
import { testBroker } from '../../support/broker.js';
import { leveret } from '../../support/cli.js';
import { nodeOptions } from '../../support/cluster.js';
import { apiAs } from '../../support/http.js';

export const LOGIN = { etcdUser: 'leveret', etcdPassword: 'pw' };
export const AS_ROOT = '--user=root:root';

/** A node in this process, on any etcd, with what it has logged and its metrics. */
export async function loggingNode(etcd, name, options = {}, lines = []) {
  const logger = pino({ level: 'info' }, { write: (line) => lines.push(line) });
  const node = await testBroker({ ...nodeOptions(etcd, name), logger, ...options });
  const api = apiAs(node);
  return {
    ...node,
    name,
    api,
    cli: (...words) => leveret(...words, '--url', node.httpUrl),
    logged: (text) => lines.filter((line) => line.includes(text)).map((line) => JSON.parse(line)),
    async metric(name) {
      const { text } = await api.call('GET', '/metrics');
      return Number(new RegExp(`^leveret_cluster_${name} (.*)`, 'm').exec(text)?.[1]);
    },
  };
}

/** Switches logins on, with one for the nodes that is limited to their prefix. */
export async function requireLogin(etcd) {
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
  for (const step of steps) await etcd.control(...step.split(' '));
}

export async function revisionOf(etcd, ...flags) {
  return JSON.parse(await etcd.control('get', 'any', '--write-out=json', ...flags)).header.revision;
}
