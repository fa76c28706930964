import { rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';
import { startCluster } from '../../test/support/cluster-processes.js';
import type { Figure } from '../measure.js';
import { runPerf } from '../run-perf.js';
import type { Trial } from '../trial.js';

const RATE = 20_000;
const OUTAGE_MS = 5000;
const SMALL_BACKLOG = 1000;

/** Publishes one at a time and connects again at once, as a client would. Gives the longest wait for a confirm. */
async function longestGap(url: string, during: () => Promise<unknown>): Promise<number> {
  let [longest, confirmedAt] = [0, 0];
  let disturbing: Promise<unknown> | undefined;
  for (let reconnects = -1; reconnects < 1; ) {
    const connection = await connect(url, { noDelay: true });
    connection.on('error', () => {});
    try {
      const channel = (await connection.createConfirmChannel()).on('error', () => {});
      await channel.assertQueue('probe');
      reconnects++;
      do {
        channel.sendToQueue('probe', Buffer.alloc(100), { persistent: true });
        await channel.waitForConfirms();
        longest = Math.max(longest, confirmedAt && performance.now() - confirmedAt);
        confirmedAt = performance.now();
        disturbing ??= sleep(200).then(during);
      } while (reconnects < 1);
      await connection.close();
    } catch {
      // The leader has gone.
    }
  }
  await disturbing;
  return longest;
}

async function timeOf(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

function figuresOf(times: Record<string, number>): Figure[] {
  return Object.entries(times).map(([label, value]) => ({ label, unit: 'ms', value }));
}

/** Each on a vhost that holds the backlog. */
export const recoveryTrial: Trial = {
  brokers: ['leveret'],
  isPatient: true,
  async measure({ options, signal }) {
    const cluster = await startCluster();
    try {
      const times: Record<string, number> = {};
      const { leader, others } = await cluster.settled();
      await runPerf(
        leader.url,
        { shape: 'backlog', phase: 'fill', queue: 'backlog', count: options.backlog },
        signal,
      );

      await cluster.settled();
      const load = runPerf(leader.url, { shape: 'durable', rate: RATE, duration: 12, warmup: 0 }, signal);
      await others[0].kill();
      await sleep(OUTAGE_MS, undefined, { signal });
      const rejoin = (node) => timeOf(() => node.start().then(() => cluster.settled()));
      [times['back in sync after 5 s away under load']] = await Promise.all([rejoin(others[0]), load]);
      await others[0].kill();
      await rm(others[0].dataDir, { recursive: true });
      await cluster.settled(2);
      times['back in sync from an empty disk'] = await rejoin(others[0]);

      for (const [how, stop] of [
        ['a handover', 'SIGTERM'],
        ["the leader's death", 'SIGKILL'],
      ]) {
        const now = await cluster.settled();
        times[`no confirms, at ${how}`] = await longestGap(now.others[0].url, () => now.leader.kill(stop));
        await cluster.settled(2);
        await now.leader.start();
      }
      return { figures: figuresOf(times) };
    } finally {
      await cluster.stop();
    }
  },
};

/** The leader gets SIGTERM with a small and then with a large backlog of transient messages. */
export const handoverTrial: Trial = {
  brokers: ['leveret'],
  isPatient: true,
  async measure({ options, signal }) {
    const cluster = await startCluster();
    try {
      const times: Record<string, number> = {};
      for (const count of [SMALL_BACKLOG, options.backlog]) {
        const { leader, others } = await cluster.settled();
        const backlog = { shape: 'backlog', persistent: 'false', queue: 'backlog', count };
        await runPerf(leader.url, { ...backlog, phase: 'fill' }, signal);
        times[`no confirms, with ${count} transient messages`] = await longestGap(others[0].url, async () => {
          times[`stopped, with ${count} transient messages`] = await timeOf(() => leader.kill('SIGTERM'));
        });
        await runPerf(others[0].url, { ...backlog, phase: 'drain' }, signal);
        await leader.start();
      }
      return { figures: figuresOf(times) };
    } finally {
      await cluster.stop();
    }
  },
};
