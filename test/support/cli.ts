import { execFile, fork } from 'node:child_process';
import { once } from 'node:events';
import { LEVERET_BIN } from '../../bench/leveret-process.js';

/** Runs the built command to its end. */
export function leveret(...args) {
  return new Promise((resolve) => {
    execFile(process.execPath, [LEVERET_BIN, ...args], { env: {} }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

/**
 * Runs one command after another in a process that stays, since loading takes far longer than a command.
 * It has no standard input, and is not for what ends the process, such as `--help`.
 */
export function warmCli() {
  const child = fork(new URL('./warm-cli.js', import.meta.url), {
    env: {},
    execArgv: [],
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    serialization: 'advanced',
  });
  return {
    async run(words, env) {
      child.send({ bin: LEVERET_BIN, words, env });
      const [{ code, stdout, stderr }] = await once(child, 'message');
      return { code, bytes: stdout, stdout: stdout.toString(), stderr: stderr.toString() };
    },
    stop: () => child.kill(),
  };
}
