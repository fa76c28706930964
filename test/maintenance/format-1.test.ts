// test/fixtures/format-1.backup was taken from the last version that wrote format 1, and is never made anew.
// Its queue `junk` has values that meant nothing then, such as `x-retry-delays: "soon"`.
import { cp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkFolder } from '../../src/maintenance/check.js';
import { restoreBackup } from '../../src/maintenance/restore.js';
import { openChannel, temporaryFolder, testBroker } from '../support/broker.js';
import { apiAs } from '../support/http.js';
import { consumeNumbered, numbersOf, publishNumbered, range } from '../support/numbered.js';

const formatOf = (dataDir) => readFile(join(dataDir, 'leveret-format'), 'utf8');

async function restored() {
  const dataDir = await temporaryFolder();
  await restoreBackup('test/fixtures/format-1.backup', dataDir);
  return dataDir;
}

test('a folder of format 1 is marked 3 by a start, and not by a check', async () => {
  const dataDir = await temporaryFolder();
  await cp('test/fixtures/format-1', dataDir, { recursive: true });
  await checkFolder(dataDir, false);
  expect(await formatOf(dataDir)).toBe('1\n');
  await testBroker({ dataDir });
  expect(await formatOf(dataDir)).toBe('3\n');
});

test('a backup of format 1 restores, and its messages are not asked for a delay', async () => {
  const dataDir = await restored();
  expect(await formatOf(dataDir)).toBe('3\n');
  expect((await checkFolder(dataDir, false)).vhosts).toMatchObject([{ messages: 30, problems: [] }]);

  const broker = await testBroker({ dataDir });
  expect(await apiAs(broker).get('exchanges/%2F/amq.direct/bindings/source')).toMatchObject([
    { destination: 'plain' },
  ]);
  const received = await consumeNumbered((await openChannel(broker)).channel, 'plain', 20);
  expect(numbersOf(received)).toEqual(range(0, 20));
  expect(received[0].message.properties.headers).toEqual({ 'x-deliver-after': 'whenever' });
});

test('a queue stored with junk in a newer argument opens without it, and keeps its other arguments', async () => {
  const { channel } = await openChannel(await testBroker({ dataDir: await restored() }));
  // Its `x-max-length` is 10.
  await publishNumbered(channel, 'junk', [10]);
  channel.nack(await channel.get('junk'));
  expect(numbersOf(await consumeNumbered(channel, 'junk', 10))).toEqual(range(1, 11));
});
