import { readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkFolder } from '../../src/maintenance/check.js';
import { openChannel, temporaryFolder, testBroker } from '../support/broker.js';
import { leveret } from '../support/cli.js';
import { addTenant } from '../support/http.js';
import { consumeNumbered, numbersOf, publishNumbered, range } from '../support/numbered.js';

const TO_DEAD = { deadLetterExchange: '', deadLetterRoutingKey: 'dead' };

test('a backup taken under traffic has every earlier message in exactly one place', async () => {
  const broker = await testBroker({ memoryBudget: '2MiB' });
  const tenant = await addTenant(broker, 'shop');
  const { channel } = await openChannel(tenant);
  await channel.assertQueue('dead');
  await channel.assertQueue('work', TO_DEAD);
  await publishNumbered(channel, 'work', range(0, 10_000), { persistent: true }, 1000);
  await channel.prefetch(2);
  await channel.consume('work', (message) => channel.reject(message, false));

  const folder = await temporaryFolder();
  const [file, dataDir] = [join(folder, 'nightly.backup'), join(folder, 'data')];
  expect(await leveret('backup', file, '--url', broker.httpUrl)).toMatchObject({ code: 0, stderr: '' });
  expect((await stat(file)).mode & 0o777).toBe(0o600);
  expect(await leveret('restore', file, '--data-dir', dataDir)).toMatchObject({ code: 0, stderr: '' });
  expect((await checkFolder(dataDir, false)).vhosts).toMatchObject([
    { problems: [] },
    { name: 'shop', messages: 10_000, problems: [] },
  ]);

  const restored = await testBroker({ dataDir });
  const after = (await openChannel({ url: { ...tenant.url, port: restored.amqpPort } })).channel;
  const numbers = [];
  for (const queue of ['dead', 'work']) {
    const { messageCount } = await after.checkQueue(queue);
    if (messageCount > 0) numbers.push(...numbersOf(await consumeNumbered(after, queue, messageCount)));
  }
  expect(numbers).toEqual(range(0, 10_000));
});

test('a restore refuses a folder with data and a file that is not whole, and leaves nothing behind', async () => {
  const broker = await testBroker();
  const folder = await temporaryFolder();
  const [file, dataDir] = [join(folder, 'good.backup'), join(folder, 'data')];
  await leveret('backup', file, '--url', broker.httpUrl);
  expect((await leveret('restore', file, '--data-dir', folder)).stderr).toContain('is not empty');

  const bytes = await readFile(file);
  for (const [content, reason] of [
    [bytes.subarray(0, -20), 'cut short'],
    [
      Buffer.from(bytes.toString('latin1').replace('administrator', 'administrater'), 'latin1'),
      'fails its checksum',
    ],
    [Buffer.from('{"queues": []}'), 'not a Leveret backup'],
  ]) {
    await writeFile(file, content);
    expect(await leveret('restore', file, '--data-dir', dataDir)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(reason),
    });
    expect(await readdir(dataDir)).toEqual([]);
  }
});

test('a backup that fails leaves the one before it', async () => {
  const folder = await temporaryFolder();
  const file = join(folder, 'nightly.backup');
  await writeFile(file, 'yesterday');
  const url = (await testBroker()).httpUrl.replace('//', '//guest:wrong@');
  expect((await leveret('backup', file, '--url', url)).code).toBe(1);
  expect([await readdir(folder), await readFile(file, 'utf8')]).toEqual([['nightly.backup'], 'yesterday']);
});
