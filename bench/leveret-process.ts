import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { type AddressInfo, connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { BrokerProcess } from './broker-process.js';

/** The built command line. */
export const LEVERET_BIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));

const HOST = '127.0.0.1';
const START_TIMEOUT_MS = 60_000;
const START_POLL_MS = 5;
const KEPT_OUTPUT = 4000;

export interface LeveretProcess extends BrokerProcess {
  readonly httpUrl: string;
  readonly dataDir: string;
  /** Sends the signal, SIGKILL by default, and waits for the process to end. The data stays. */
  kill(signal?: NodeJS.Signals): Promise<void>;
}

/** Runs the built `leveret serve` on free ports and a temporary folder, with any further arguments. */
export async function startLeveret(serveArguments: readonly string[] = []): Promise<LeveretProcess> {
  const [amqpPort, httpPort] = (await freePorts(2)) as [number, number];
  const dataDir = await mkdtemp(join(tmpdir(), 'leveret-process-'));
  const settings = {
    '--data-dir': dataDir,
    '--amqp-port': amqpPort,
    '--http-port': httpPort,
    '--log-level': 'warn',
  };
  const command = ['serve', ...unlessGiven(settings, serveArguments), ...serveArguments];
  let server: Server | undefined;

  const broker: LeveretProcess = {
    url: `amqp://guest:guest@${HOST}:${amqpPort}`,
    httpUrl: `http://${HOST}:${httpPort}`,
    dataDir,
    get pid() {
      return server?.pid as number;
    },
    async start() {
      if (server?.isRunning) throw new Error('Leveret is already running');
      server = new Server(command);
      await server.listening(amqpPort);
    },
    async kill(signal = 'SIGKILL') {
      await server?.kill(signal);
    },
    async stop() {
      await broker.kill();
      await rm(dataDir, { recursive: true, force: true });
    },
  };

  try {
    await broker.start();
  } catch (error) {
    await broker.stop();
    throw error;
  }
  return broker;
}

/** One life of the broker. It does not outlive this process. */
class Server {
  isRunning = true;
  private readonly child: ChildProcess;
  private readonly ended: Promise<void>;
  private output = '';

  constructor(command: string[]) {
    // LEVERET_* variables of the caller's shell would change the settings unseen.
    const env = Object.fromEntries(
      Object.entries(process.env).filter(([name]) => !name.startsWith('LEVERET_')),
    );
    const child = spawn(process.execPath, [LEVERET_BIN, ...command], {
      env,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const record = (text: unknown): void => {
      this.output = `${this.output}${text}`.slice(-KEPT_OUTPUT);
    };
    const killNow = (): boolean => child.kill('SIGKILL');
    child.stdout.on('data', record);
    child.stderr.on('data', record);
    process.on('exit', killNow);
    this.child = child;
    this.ended = once(child, 'close')
      .catch(record)
      .then(() => {
        this.isRunning = false;
        process.off('exit', killNow);
      });
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  async listening(port: number): Promise<void> {
    const deadline = performance.now() + START_TIMEOUT_MS;
    while (!(await accepts(port))) {
      if (!this.isRunning || performance.now() > deadline) {
        await this.kill('SIGKILL');
        throw new Error(`leveret serve did not start:\n${this.output.trim()}`);
      }
      await sleep(START_POLL_MS);
    }
  }

  async kill(signal: NodeJS.Signals): Promise<void> {
    this.child.kill(signal);
    await this.ended;
  }
}

/** yargs would make a list of a flag that is given twice. */
function unlessGiven(settings: Record<string, string | number>, given: readonly string[]): string[] {
  const flags = new Set(given.map((argument) => argument.split('=')[0]));
  return Object.entries(settings).flatMap(([flag, value]) => (flags.has(flag) ? [] : [flag, String(value)]));
}

/** Holds them all at once, so that they differ. */
async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, HOST));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

async function accepts(port: number): Promise<boolean> {
  const socket = connect(port, HOST);
  try {
    await once(socket, 'connect');
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}
