import { execFileSync } from 'node:child_process';
import { statfs } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { expect, test, vi } from 'vitest';
import { FreeSpace } from '../../src/base/free-space.js';

vi.mock('node:fs/promises', async (original) => ({ ...(await original<object>()), statfs: vi.fn() }));

const MIB = 1024 * 1024;

test('free blocks are counted in frsize where Node gives it', async () => {
  vi.mocked(statfs).mockResolvedValue({ bavail: 10, bsize: MIB, frsize: 512 } as never);
  expect(await new FreeSpace(tmpdir()).bytes()).toBe(5120);
});

test.runIf(process.platform === 'linux')('and also where it does not', async () => {
  vi.mocked(statfs).mockResolvedValue({ bavail: 10, bsize: 256 * MIB } as never);
  const frsize = Number(execFileSync('stat', ['-f', '-c', '%S', tmpdir()]));
  expect(await new FreeSpace(tmpdir()).bytes()).toBe(10 * frsize);
});
