import { expect, onTestFinished, test, vi } from 'vitest';
import { Database } from '../../src/storage/level/database.js';
import { KeyKind } from '../../src/storage/level/keys.js';
import { QueueRig } from '../engine/queue-rig.js';
import { temporaryFolder } from '../support/broker.js';
import { numbersOf, range } from '../support/numbered.js';

test('a queue that shares only some of its messages is read back from disk, many blocks at a time', async () => {
  const rig = new QueueRig(await temporaryFolder(), 64 * 2 ** 20);
  await rig.start();
  onTestFinished(() => rig.stop(false));
  for (const name of ['some', 'all']) rig.declare(name);
  for (const number of range(0, 3000))
    rig.publish(number % 2 ? ['all'] : ['some', 'all'], {
      number,
      size: 1000,
      priority: 0,
      isPersistent: true,
    });
  await rig.stop(false);
  await rig.start();
  const read = vi.spyOn(Database.prototype, 'read');
  onTestFinished(() => read.mockRestore());
  expect(numbersOf(await rig.consume('all', 3000))).toEqual(range(0, 3000));

  const blockReads = read.mock.calls.map(([keys]) => keys).filter(([key]) => key[0] === KeyKind.log);
  // With no read-ahead, each block takes a read of its own.
  expect(blockReads.length).toBeLessThan(blockReads.flat().length / 3);
});
