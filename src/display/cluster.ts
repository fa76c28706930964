// A cluster as `GET /api/cluster` reports it, and in words.
import { bytes, counted, quoted } from './format.js';

export interface NodeReport {
  name: string;
  state: 'active' | 'draining' | 'removed';
  /** It has a lease in etcd. */
  running: boolean;
  /** It answers the node that made this report. */
  answers: boolean;
  etcd_reachable: boolean | null;
  /** Why etcd refuses its writes, if it does. */
  etcd_refusal: string | null;
  address: string | null;
  version: string | null;
  leaders: number;
  copies: number;
}

export interface FollowerReport {
  node: string;
  state: 'connecting' | 'down' | 'copying' | 'following';
  /** It is listed as in sync, and keeps up. */
  in_sync: boolean;
  lag_commits: number | null;
  lag_bytes: number | null;
}

export interface VhostReport {
  name: string;
  /** It is blocked while too few copies are in sync, or while etcd takes no write to drop one that has failed. */
  state: 'running' | 'opening' | 'blocked' | 'leaderless';
  leader: string | null;
  successor: string | null;
  epoch: number;
  replicas: string[];
  in_sync: string[];
  followers: FollowerReport[];
}

export interface ClusterReport {
  node: string;
  etcd_reachable: boolean;
  /** Why etcd refuses writes, if any node reports that it does. */
  etcd_refusal: string | null;
  lease_seconds: number;
  replicas: number;
  min_in_sync: number;
  nodes: NodeReport[];
  vhosts: VhostReport[];
}

export interface ClusterAlarms {
  etcd_unreachable: boolean;
  etcd_refuses_writes: boolean;
  nodes_down: string[];
  vhosts_short_of_copies: string[];
}

export const ETCD_AWAY = 'etcd cannot be reached, so leaders, in-sync sets, users and vhosts cannot change.';

export const ETCD_REFUSES = 'etcd refuses writes, so leaders, in-sync sets, users and vhosts cannot change.';

export function etcdAlarmOf({ etcd_reachable, etcd_refusal }: ClusterReport): string | undefined {
  if (!etcd_reachable) return `${ETCD_AWAY} This is the last known state.`;
  return etcd_refusal ? `${ETCD_REFUSES} The reason: ${etcd_refusal}` : undefined;
}

export function nodeStateOf({ state, running, answers, etcd_reachable, etcd_refusal }: NodeReport): string {
  const withEtcd = !etcd_reachable ? 'without etcd' : etcd_refusal && 'refused by etcd';
  const trouble = !running ? 'down' : !answers ? 'not answering' : withEtcd;
  if (!trouble) return state;
  return state === 'active' ? trouble : `${state}, ${trouble}`;
}

export function followerStateOf({ node, state, in_sync, lag_commits, lag_bytes }: FollowerReport): string {
  if (state !== 'following') return `${node} ${state}`;
  const lag = lag_commits ? `, ${counted(lag_commits, 'commit')} (${bytes(lag_bytes ?? 0)}) behind` : '';
  return `${node} ${in_sync ? 'in sync' : 'catching up'}${lag}`;
}

/** The nodes whose copies count for a confirm at this moment. */
export function liveCopiesOf({ state, leader, followers }: VhostReport): string[] {
  if (state === 'leaderless' || leader === null) return [];
  return [leader, ...followers.filter(({ in_sync }) => in_sync).map(({ node }) => node)];
}

export function lossByPromoting({ name, in_sync }: VhostReport, node: string): string {
  const better = in_sync.filter((each) => each !== node);
  const overwritten = better.length > 0 ? `, even if ${better.join(' or ')} comes back with it` : '';
  return (
    `Vhost ${quoted(name)} goes on from whatever ${node} has, which may be old or nothing. ` +
    `Each confirmed message and each definition that this copy lacks is lost for good${overwritten}, ` +
    'and acknowledged messages may be delivered again.'
  );
}

/** Takes a vhost as the API gives it. A stopped vhost's figures are zeros, whatever it stores. */
export function isStopped({ cluster_state: states = {} }: { cluster_state?: object }): boolean {
  return Object.values(states).includes('stopped');
}
