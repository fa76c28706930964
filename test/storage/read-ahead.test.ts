import { expect, onTestFinished, test } from 'vitest';
import { QueueRig } from '../engine/queue-rig.js';
import { temporaryFolder } from '../support/broker.js';
import { numbersOf, range } from '../support/numbered.js';

test('a queue that shares only some of its messages is read back from disk', async () => {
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
  expect(numbersOf(await rig.consume('all', 3000))).toEqual(range(0, 3000));
});
