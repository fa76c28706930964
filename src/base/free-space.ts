import { execFile } from 'node:child_process';
import { statfs } from 'node:fs/promises';
import { resolve } from 'node:path';
import { promisify } from 'node:util';

const STAT_TIMEOUT_MS = 5000;

/**
 * The free bytes of a folder's file system. Linux counts free blocks in units of `frsize`. `bsize` is only
 * the best size for a transfer, and is 256 times as much on the mounts of Docker Desktop.
 */
export class FreeSpace {
  private fragmentSize: Promise<number | undefined> | undefined;

  constructor(private readonly path: string) {}

  async bytes(): Promise<number> {
    const stats: { bavail: number; bsize: number; frsize?: number } = await statfs(this.path);
    // Node gives frsize only from version 26.1.
    if (!stats.frsize) this.fragmentSize ??= askForFragmentSize(this.path);
    return stats.bavail * (stats.frsize || (await this.fragmentSize) || stats.bsize);
  }
}

/** Undefined on other systems than Linux, where `bsize` is the unit, and where there is no `stat` command. */
async function askForFragmentSize(path: string): Promise<number | undefined> {
  if (process.platform !== 'linux') return undefined;
  try {
    const words = ['-f', '-c', '%S', resolve(path)];
    return Number((await promisify(execFile)('stat', words, { timeout: STAT_TIMEOUT_MS })).stdout);
  } catch {
    return undefined;
  }
}
