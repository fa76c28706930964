import { execFileSync } from 'node:child_process';
import fs from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';
import { tmpdir } from 'node:os';
import { expect, onTestFinished, test, vi } from 'vitest';
import { FreeSpace } from '../../src/base/free-space.js';

const MIB = 1024 * 1024;

function fakeStatfs(stats) {
  const spy = vi.spyOn(fs, 'statfs').mockResolvedValue(stats);
  syncBuiltinESMExports();
  onTestFinished(() => {
    spy.mockRestore();
    syncBuiltinESMExports();
  });
}

test('free blocks are counted in frsize where Node gives it', async () => {
  fakeStatfs({ bavail: 10, bsize: MIB, frsize: 512 });
  expect(await new FreeSpace(tmpdir()).bytes()).toBe(5120);
});

test.runIf(process.platform === 'linux')('and also where it does not', async () => {
  fakeStatfs({ bavail: 10, bsize: 256 * MIB });
  const frsize = Number(execFileSync('stat', ['-f', '-c', '%S', tmpdir()]));
  expect(await new FreeSpace(tmpdir()).bytes()).toBe(10 * frsize);
});
