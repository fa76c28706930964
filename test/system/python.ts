import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { promisify } from 'node:util';

// Debian's packages are installed for this interpreter, which need not be the first on PATH.
const PYTHON = '/usr/bin/python3';

const options = (env: object) => ({
  cwd: join(import.meta.dirname, 'python'),
  env: { ...process.env, PYTHONDONTWRITEBYTECODE: '1', ...env },
});

export async function requireModule(name: string) {
  try {
    await promisify(execFile)(PYTHON, ['-c', `import ${name}`]);
  } catch (cause) {
    throw new Error(`${PYTHON} cannot import ${name}. Run scripts/install-system-packages.sh`, { cause });
  }
}

/** Runs a script from python/ to its end and gives the JSON that it printed. */
export async function runPython(args: string[], env: object) {
  const { stdout } = await promisify(execFile)(PYTHON, args, { ...options(env), timeout: 50_000 });
  return JSON.parse(stdout);
}

/** Starts a Python program that runs until it is stopped. */
export function startPython(args: string[], env: object) {
  const child = spawn(PYTHON, args, { ...options(env), stdio: ['ignore', 'pipe', 'pipe'] });
  const closed = once(child, 'close');
  const program = {
    output: '',
    async stop() {
      child.kill('SIGKILL');
      await closed;
    },
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (text) => {
      program.output += text;
    });
  }
  return program;
}
