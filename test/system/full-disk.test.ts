import { spawnSync } from 'node:child_process';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { checkFolder } from '../../src/maintenance/check.js';
import { openChannel, temporaryFolder, testBroker, until } from '../support/broker.js';
import { leveret } from '../support/cli.js';
import { apiAs } from '../support/http.js';
import { consumeNumbered, numbersOf, publishNumbered, range } from '../support/numbered.js';

const MIB = 1024 * 1024;

test('a disk that really fills yields no false confirm, and the broker recovers when space returns', async ({
  skip,
}) => {
  const disk = await temporaryFolder();
  skip(
    spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=48m', 'tmpfs', disk]).status !== 0,
    'mounting a tmpfs needs root',
  );
  onTestFinished(() => void spawnSync('umount', ['--lazy', disk]));
  const dataDir = join(disk, 'data');
  const filler = join(disk, 'filler');
  await writeFile(filler, Buffer.alloc(42 * MIB));
  const broker = await testBroker({ dataDir, diskFreeLimit: 0 });
  const admin = apiAs(broker);
  const { channel, closed } = await openChannel(broker);
  await channel.assertQueue('work');

  let confirmed = 0;
  await expect(async () => {
    for (; ; confirmed += 100)
      await publishNumbered(channel, 'work', range(confirmed, confirmed + 100), { persistent: true }, 1000);
  }).rejects.toThrow();
  expect((await closed).code).toBe(541);
  await writeFile(join(disk, 'rest'), Buffer.alloc(8 * MIB)).catch(() => {});
  expect(
    (await admin.call('PUT', 'users/refused', { password_hash: '', tags: 'x'.repeat(20_000) })).status,
  ).toBe(500);

  await admin.call('PUT', 'users/refused', { password_hash: '', tags: 'x'.repeat(20_000) });
  expect((await leveret('check', '--data-dir', dataDir)).stderr).toContain('in use by another broker');

  await rm(filler);
  await until(async () => (await admin.call('GET', '/healthz')).status === 200);
  await admin.put('users/accepted', { password_hash: '' });
  const after = (await openChannel(broker)).channel;
  const { messageCount } = await after.checkQueue('work');
  expect(confirmed).toBeGreaterThan(1000);
  expect(messageCount).toBeGreaterThanOrEqual(confirmed);
  expect(numbersOf(await consumeNumbered(after, 'work', messageCount))).toEqual(range(0, messageCount));

  await broker.close();
  await writeFile(filler, Buffer.alloc(48 * MIB)).catch(() => {});
  await expect(checkFolder(dataDir, true)).rejects.toThrow(/free disk|No space left/);
  await rm(filler);
  expect(await checkFolder(dataDir, false)).toMatchObject({
    catalog: { users: 2, problems: [] },
    vhosts: [{ problems: [] }],
  });
});
