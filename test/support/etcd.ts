import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Child, freePorts, HOST, isListening } from './processes.js';

/** Debian's etcd 3.4 refuses to run on arm64 without it. */
export const ETCD_ENV = { PATH: process.env.PATH, ETCD_UNSUPPORTED_ARCH: 'arm64' };

/** A throwaway etcd of one member, on loopback. With `flags` for TLS, give the scheme `https`. It can start from a `snapshot` file. */
export async function startEtcd({ scheme = 'http', flags = [] as string[], snapshot = '' } = {}) {
  const dir = await mkdtemp(join(tmpdir(), 'leveret-etcd-'));
  const [port, peerPort, healthPort] = await freePorts(3);
  const url = `${scheme}://${HOST}:${port}`;
  const peerUrl = `http://${HOST}:${peerPort}`;
  const healthUrl = `http://${HOST}:${healthPort}`;
  const settings = {
    'data-dir': join(dir, 'data'),
    'listen-client-urls': url,
    'advertise-client-urls': url,
    'listen-metrics-urls': healthUrl,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `default=${peerUrl}`,
  };
  const command = [...Object.entries(settings).map(([flag, value]) => `--${flag}=${value}`), ...flags];
  let server: Child;
  const etcd = {
    url,
    dataDir: settings['data-dir'],
    async start() {
      server = new Child('etcd', command, { env: ETCD_ENV });
      // It listens before it has stored its own membership, and a kill then would leave it unusable.
      await server.waitUntil(
        () =>
          fetch(`${healthUrl}/metrics`).then(
            async (reply) => /^etcd_server_has_leader 1/m.test(await reply.text()),
            () => false,
          ),
        20,
      );
    },
    kill: () => server.kill(),
    /** Runs etcdctl, and gives its output. */
    async control(...args: string[]) {
      return (await promisify(execFile)('etcdctl', [`--endpoints=${url}`, ...args], { env: ETCD_ENV }))
        .stdout;
    },
    async stop() {
      await etcd.kill();
      await rm(dir, { recursive: true, force: true });
    },
  };
  if (snapshot) {
    const own = command.filter((flag) => /^--(data-dir|initial-)/.test(flag));
    await etcd.control('snapshot', 'restore', snapshot, ...own);
  }
  await etcd.start();
  return etcd;
}

/** `etcd grpc-proxy` in front of an etcd. */
export async function startEtcdProxy({ url, dataDir }) {
  const [port] = await freePorts(1);
  const flags = [`--endpoints=${url}`, `--listen-addr=${HOST}:${port}`, `--data-dir=${dataDir}-proxy`];
  const proxy = new Child('etcd', ['grpc-proxy', 'start', ...flags], { env: ETCD_ENV });
  await proxy.waitUntil(() => isListening(port), 20);
  return { url: `http://${HOST}:${port}`, stop: () => proxy.kill() };
}
