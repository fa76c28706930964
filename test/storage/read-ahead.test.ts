import { expect, onTestFinished, test, vi } from 'vitest';
import { Database } from '../../src/storage/level/database.js';
import { KeyKind } from '../../src/storage/level/keys.js';
import { QueueRig } from '../engine/queue-rig.js';
import { temporaryFolder } from '../support/broker.js';
import { numbersOf, range } from '../support/numbered.js';

// With no read-ahead, each read fetches one block.
test.each([
  ['shares no message', () => false, 3],
  ['shares only some of its messages', (number) => number % 2 === 0, 1.5],
])('a queue that %s is read back from disk ahead of its consumer', async (_, isShared, blocksPerRead) => {
  const rig = new QueueRig(await temporaryFolder(), 64 * 2 ** 20);
  await rig.start();
  onTestFinished(() => rig.stop(false));
  for (const name of ['some', 'all']) rig.declare(name);
  for (const number of range(0, 3000))
    rig.publish(isShared(number) ? ['some', 'all'] : ['all'], { number, size: 1000, isPersistent: true });
  await rig.stop(false);
  await rig.start();
  const read = vi.spyOn(Database.prototype, 'read');
  onTestFinished(() => read.mockRestore());
  expect(numbersOf(await rig.consume('all', 3000))).toEqual(range(0, 3000));

  const blockReads = read.mock.calls.map(([keys]) => keys).filter(([key]) => key[0] === KeyKind.log);
  expect(blockReads.flat().length / blockReads.length).toBeGreaterThan(blocksPerRead);
});
