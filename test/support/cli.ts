import { execFile } from 'node:child_process';
import { LEVERET_BIN } from '../../bench/leveret-process.js';

/** Runs the built command to its end. */
export function leveret(...args) {
  return new Promise((resolve) => {
    execFile(process.execPath, [LEVERET_BIN, ...args], { env: {} }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}
