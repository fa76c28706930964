import { rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Database, type Operation } from '../../../src/storage/level/database.js';
import { KeyKind } from '../../../src/storage/level/keys.js';
import { filesIn } from '../../support/broker.js';
import { apiAs } from '../../support/http.js';
import { mixedTrial } from './mixed-trial.js';
import { runRounds } from './rounds.js';
import { runPowerLoss } from './run.js';
import { declareTopology } from './topology.js';
import { UnpluggedBroker } from './victims/unplugged-broker.js';
import { everyFifthRejected } from './workload/workloads.js';

type Write = Database['write'];

/** The kinds of violation that are found once the broker's writes go through `spoil`. */
async function violationsWith(spoil: (write: Write) => Write, triesLeft = 4) {
  // With everything in memory, the broker cannot notice by itself that a write is missing.
  const victim = await UnpluggedBroker.start('256MiB');
  try {
    return await violationsOf(victim, spoil);
  } catch (error) {
    // Some cuts leave damage that recovery sees. The vhost then stays closed, and the checker has nothing to find.
    if (triesLeft === 0 || !(await hasClosedVhost(victim))) throw error;
  } finally {
    await victim.stop();
  }
  return violationsWith(spoil, triesLeft - 1);
}

async function hasClosedVhost({ httpUrl }: UnpluggedBroker): Promise<boolean> {
  const { cluster_state } = await apiAs({ httpUrl }).get('vhosts/%2F');
  return !Object.values(cluster_state).includes('running');
}

async function violationsOf(victim: UnpluggedBroker, spoil: (write: Write) => Write) {
  await declareTopology(victim.url);
  Database.prototype.write = spoil(Database.prototype.write);
  // The broker would see from its commit watermarks that commits are gone, and leave the checker nothing to find.
  const start = victim.start.bind(victim);
  victim.start = async () => {
    for (const file of await filesIn(victim.dataDir)) if (file.endsWith('.witness')) await rm(file);
    await start();
  };
  // The first cut nearly always does it, and the run ends there.
  const trial = mixedTrial(everyFifthRejected, { auditChance: 1 });
  const { violations } = await runRounds(victim, { seed: 1, kills: 40 }, trial);
  return violations.map(({ kind }) => kind);
}

function copyOf(operation: Operation): Operation {
  return operation.type === 'put' ? { ...operation, value: Buffer.from(operation.value) } : operation;
}

test('power cuts and failed writes under mixed traffic break no promise', { timeout: 180_000 }, async () => {
  await expect(runPowerLoss({ seed: 1, kills: 8 })).resolves.toMatch(/^8 power cuts/);
});

test('the checker finds losses when commits are not synced', async () => {
  const withoutSync = (write: Write) =>
    function (this: Database, operations: Operation[]) {
      return write.call(this, operations, false);
    };
  expect(await violationsWith(withoutSync)).toContain('lost');
});

test('the checker finds losses when a commit is reported done before it is written', async () => {
  const writingBehind = (write: Write) => {
    let previous: Promise<unknown> = Promise.resolve();
    return function (this: Database, operations: Operation[], sync: boolean) {
      const copies = operations.map(copyOf);
      const written = previous.then(() => write.call(this, copies, sync));
      previous = written.catch(() => {});
      // Recovery reads back what it writes, so only writes that add to the log are hurried.
      const addsToLog = operations.some(({ type, key }) => type === 'put' && key[0] === KeyKind.log);
      return addsToLog ? sleep(1) : written;
    };
  };
  expect(await violationsWith(writingBehind)).toContain('lost');
});
