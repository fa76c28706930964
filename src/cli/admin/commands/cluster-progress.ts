// The API only records a drain, removal or move in etcd. These functions poll until the nodes have carried it
// out.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type ClusterReport,
  followerStateOf,
  liveCopiesOf,
  type VhostReport,
} from '../../../display/cluster.js';
import { counted, quoted } from '../../../display/format.js';
import { wholeNumber } from '../../../display/values.js';
import { collection } from '../client/resources.js';
import type { Context } from '../context.js';
import { text } from '../options.js';
import { withProgress } from '../terminal/progress.js';

const POLL_MS = { first: 50, longest: 1000 };

/** Why the operation is not finished for this vhost, or undefined if it is. */
type WhyNotDone = (vhost: VhostReport, report: ClusterReport) => string | undefined;

export function waitOption(seconds: number) {
  const coerce = (given: string | string[]) => wholeNumber('--wait', String([given].flat().at(-1)), 0);
  return { wait: { ...text('Seconds to wait for the result'), default: `${seconds}`, coerce } } as const;
}

export async function waitFor(
  { api, output }: Context,
  seconds: number,
  whyNotDone: WhyNotDone,
  outcome: string,
) {
  const endsAt = performance.now() + seconds * 1000;
  let left: string[] = [];
  const follow = async (): Promise<void> => {
    for (let pause = POLL_MS.first; ; pause = Math.min(pause * 1.5, POLL_MS.longest)) {
      const report = await api.get<ClusterReport>(collection('cluster'));
      left = report.vhosts.flatMap((vhost) => {
        const why = whyNotDone(vhost, report);
        if (!why) return [];
        return `vhost ${quoted(vhost.name)}: ${troubleWithEtcd(report) ?? why}`;
      });
      if (left.length === 0 || performance.now() >= endsAt) return;
      await sleep(pause);
    }
  };
  await withProgress(follow(), () => `${counted(left.length, 'vhost')} left; ${left[0] ?? ''}`);
  if (left.length === 0) return output.done(outcome);
  for (const line of left) output.note(line);
  throw new Error(
    `${counted(left.length, 'vhost')} left after ${seconds} s; the cluster keeps trying, see "leveret cluster status"`,
  );
}

/** A drain is done when every vhost that the node led is open on another node. */
export function drainOf(node: string, before: ClusterReport): WhyNotDone {
  const led = new Set(before.vhosts.filter(({ leader }) => leader === node).map(({ name }) => name));
  return (vhost, report) => {
    if (vhost.leader === node) return whyStillLed(vhost, report);
    return led.has(vhost.name) ? whyClosed(vhost) : undefined;
  };
}

export function removalOf(node: string): WhyNotDone {
  return (vhost, report) => {
    if (![vhost.leader, ...vhost.replicas, ...vhost.in_sync].includes(node))
      return whyUncopied(vhost, report);
    return whyUnsettled(vhost, report) ?? `${node} is still one of its nodes`;
  };
}

export function moveOf(names: readonly string[]): WhyNotDone {
  return (vhost, report) => (names.includes(vhost.name) ? whyUnsettled(vhost, report) : undefined);
}

export function reopeningOf(name: string): WhyNotDone {
  return (vhost) => (vhost.name === name ? whyClosed(vhost) : undefined);
}

function troubleWithEtcd({ etcd_reachable, etcd_refusal }: ClusterReport): string | undefined {
  if (!etcd_reachable) return 'etcd cannot be reached';
  return etcd_refusal ? `etcd refuses writes (${etcd_refusal})` : undefined;
}

function whyClosed({ state, in_sync }: VhostReport): string | undefined {
  if (state === 'leaderless') return `it has no leader (in sync: ${in_sync.join(', ') || 'none'})`;
  if (state === 'blocked') return 'too few of its copies are in sync';
  return state === 'opening' ? 'its leader is opening it' : undefined;
}

function whyStillLed(vhost: VhostReport, { nodes }: ClusterReport): string {
  const copies = liveCopiesOf(vhost);
  const hasSuccessor = nodes.some(
    ({ name, state }) => state === 'active' && name !== vhost.leader && copies.includes(name),
  );
  if (hasSuccessor) return whyClosed(vhost) ?? `${vhost.leader} is handing it over`;
  return `no other active node has a copy in sync (${vhost.followers.map(followerStateOf).join('; ') || 'no followers'})`;
}

/** A node that is down is not waited for, since no operation can mend that. */
function whyUncopied({ followers, replicas }: VhostReport, { nodes }: ClusterReport): string | undefined {
  const isAwaited = (node: string) =>
    replicas.includes(node) && nodes.some((each) => each.name === node && each.running);
  const behind = followers.filter(({ node, in_sync }) => !in_sync && isAwaited(node));
  return behind.map(followerStateOf).join('; ') || undefined;
}

function whyUnsettled(vhost: VhostReport, report: ClusterReport): string | undefined {
  const { leader, successor, replicas, in_sync } = vhost;
  const why = whyClosed(vhost) ?? whyUncopied(vhost, report);
  if (why) return why;
  if (successor || !replicas.includes(leader ?? '')) return whyStillLed(vhost, report);
  const leaving = in_sync.filter((node) => !replicas.includes(node));
  return leaving.length > 0 ? `the copy on ${leaving.join(', ')} is still needed` : undefined;
}
