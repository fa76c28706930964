import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { connect } from 'amqplib';
import { type BrokerProcess, Child, freePorts, HOST, isListening } from './processes.js';

const SERVER = '/usr/lib/rabbitmq/bin/rabbitmq-server';
const IN_DEBIAN_TESTING = fileURLToPath(new URL('../../scripts/rabbitmq-4.sh', import.meta.url));

/** Lines of `config` that make the management API's figures lag by a second, not by five. */
export const PROMPT_STATISTICS = [
  'collect_statistics_interval = 200',
  'management.sample_retention_policies.global.minute = 1',
  'management.sample_retention_policies.basic.minute = 1',
  'management.sample_retention_policies.detailed.10 = 1',
];

export interface RabbitMqOptions {
  /** 3 (the default) is Debian 12's RabbitMQ 3.10, and 4 is the one in Debian testing. */
  series?: 3 | 4;
  /** Runs the management plugin and sets `httpUrl`, which costs memory and start-up time. */
  management?: boolean;
  /** Vhosts besides `/`. The user guest has full rights on all of them. */
  vhosts?: string[];
  /** More plugins to enable, such as `rabbitmq_mqtt`. Give their ports in `config`. */
  plugins?: string[];
  /** More lines for rabbitmq.conf. */
  config?: string[];
  /** The node whose cluster it joins. */
  joins?: RabbitMqProcess;
}

export type RabbitMqProcess = BrokerProcess & { ports: Ports; cookie: string };

type Ports = Record<'amqp' | 'http' | 'distribution' | 'epmd', number>;

/** Starts Debian's RabbitMQ as a throwaway broker: loopback only, free ports, a temporary folder. */
export async function startRabbitMq(options: RabbitMqOptions = {}): Promise<RabbitMqProcess> {
  if (options.series !== 4 && !existsSync(SERVER)) {
    throw new Error(`RabbitMQ is not installed (no ${SERVER}). Run scripts/install-system-packages.sh`);
  }
  const dir = await mkdtemp(join(tmpdir(), 'leveret-rabbitmq-'));
  const [amqp, http, distribution, epmdPort] = await freePorts(4);
  const ports = { amqp, http, distribution, epmd: options.joins?.ports.epmd ?? epmdPort } as Ports;
  const cookie = options.joins?.cookie ?? randomUUID();
  const url = `amqp://guest:guest@${HOST}:${ports.amqp}`;
  const env = environment(dir, ports);
  let epmd: Child | undefined;
  let beam: Child | undefined;

  const run = (program: string) =>
    options.series === 4
      ? new Child(IN_DEBIAN_TESTING, ['exec', program], { cwd: dir, env })
      : new Child(program, [], { cwd: dir, env });

  const kill = async () => beam?.kill();

  const start = async () => {
    if (beam?.isRunning) throw new Error('RabbitMQ is already running');
    beam = run(SERVER);
    await beam.waitUntil(() => acceptsClient(url), 50);
  };

  const stop = async () => {
    await kill();
    await epmd?.kill();
    await rm(dir, { recursive: true, force: true, maxRetries: 5 });
  };

  try {
    await writeConfiguration(dir, ports, options);
    await writeFile(join(dir, '.erlang.cookie'), cookie, { mode: 0o400 });
    // Erlang leaves an epmd daemon behind unless one is already listening on its port.
    epmd = options.joins ? undefined : run('epmd');
    await epmd?.waitUntil(() => isListening(ports.epmd));
    await start();
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    url,
    ports,
    cookie,
    httpUrl: options.management ? `http://${HOST}:${ports.http}` : undefined,
    get pid() {
      return beam?.pid as number;
    },
    kill,
    start,
    stop,
  };
}

function nodeNameOf(ports: Ports): string {
  return `rabbit${ports.amqp}@localhost`;
}

function environment(dir: string, ports: Ports): NodeJS.ProcessEnv {
  return {
    PATH: process.env.PATH,
    TMPDIR: tmpdir(),
    RABBITMQ4_ROOT: process.env.RABBITMQ4_ROOT,
    LANG: 'C.UTF-8',
    HOME: dir,
    ERL_EPMD_ADDRESS: HOST,
    ERL_EPMD_PORT: String(ports.epmd),
    // Makes the start script exec the VM, so that our child is the broker and not a shell around it.
    RUNNING_UNDER_SYSTEMD: 'true',
    RABBITMQ_NODENAME: nodeNameOf(ports),
    RABBITMQ_DIST_PORT: String(ports.distribution),
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: '-kernel inet_dist_use_interface {127,0,0,1}',
    RABBITMQ_CONF_ENV_FILE: join(dir, 'rabbitmq-env.conf'),
    RABBITMQ_CONFIG_FILE: join(dir, 'rabbitmq.conf'),
    RABBITMQ_ADVANCED_CONFIG_FILE: join(dir, 'advanced.config'),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(dir, 'enabled_plugins'),
    RABBITMQ_MNESIA_BASE: join(dir, 'data'),
    RABBITMQ_LOG_BASE: join(dir, 'log'),
    RABBITMQ_PID_FILE: join(dir, 'pid'),
  };
}

async function writeConfiguration(dir: string, ports: Ports, options: RabbitMqOptions) {
  const lines = [`listeners.tcp.1 = ${HOST}:${ports.amqp}`, `distribution.listener.interface = ${HOST}`];
  if (options.management) lines.push(`management.tcp.ip = ${HOST}`, `management.tcp.port = ${ports.http}`);
  if (options.vhosts?.length) {
    const file = join(dir, 'definitions.json');
    await writeFile(file, JSON.stringify(definitions(['/', ...options.vhosts])));
    lines.push(`load_definitions = ${file}`);
  }
  if (options.joins)
    lines.push(
      'cluster_formation.peer_discovery_backend = classic_config',
      `cluster_formation.classic_config.nodes.1 = ${nodeNameOf(options.joins.ports)}`,
    );
  lines.push(...(options.config ?? []));
  await writeFile(join(dir, 'rabbitmq.conf'), `${lines.join('\n')}\n`);
  const plugins = [...(options.management ? ['rabbitmq_management'] : []), ...(options.plugins ?? [])];
  await writeFile(join(dir, 'enabled_plugins'), `[${plugins}].\n`);
}

/** RabbitMQ makes no default user or vhost when it loads definitions, so they are listed too. */
function definitions(vhosts: string[]) {
  return {
    users: [{ name: 'guest', password: 'guest', tags: 'administrator' }],
    vhosts: vhosts.map((name) => ({ name })),
    permissions: vhosts.map((vhost) => ({ user: 'guest', vhost, configure: '.*', write: '.*', read: '.*' })),
  };
}

async function acceptsClient(url: string) {
  try {
    const connection = await connect(url, { timeout: 5000 });
    connection.on('error', () => {});
    await connection.close();
    return true;
  } catch {
    return false;
  }
}
