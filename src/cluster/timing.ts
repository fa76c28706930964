// The times by which a cluster notices failures. None of them bears on safety.
import { setTimeout as sleep } from 'node:timers/promises';

/** What a node asks for. etcd may grant more. */
export const LEASE_SECONDS = 3;
export const RENEW_MS = 500;
export const RETRY_MS = 200;
/** How long to wait for a leader: longer than a failover, and shorter than a client has for its handshake. */
export const FAILOVER_MS = 7000;

/** Waits are counted in ticks, so that a node which was paused itself does not blame the others. */
export const TICK_MS = 100;

export const Ticks = {
  /** A follower that syncs nothing for this long leaves the in-sync set. */
  lateFollower: 20,
  /** A new leader waits this long for the others to say what they have. */
  firstAnswers: 10,
  /** A leader whose own write takes this long steps down. */
  stuckDisk: 50,
  /** A leader that reaches etcd but not its followers steps down this long after dead ones' leases would have ended. */
  isolated: 15,
  /** Between one candidate's campaign for a vhost and the next one's. */
  candidate: 4,
  /** A new vhost's other replicas wait this long for a founder that is running. */
  lateFounder: 50,
  /** After a handover, the others wait this long for the successor, which alone has the transient messages. */
  lateSuccessor: 40,
  /** Before a handover that has failed is tried again with the same node. It doubles with each failure. */
  afterFailedHandover: 20,
  /** A node that is stopping waits this long for another to become able to take its transient messages. */
  waitForSuccessor: 30,
  /** After a handover, an auto-delete queue that is not durable waits this long for a consumer. */
  returningConsumer: 600,
  /** Candidates wait this much longer if the leader lost its lease but sends heartbeats, as after an outage of etcd. */
  answeringLeader: 15,
  /** A node does not follow or campaign for this long after its storage has failed. */
  afterFailure: 20,
};

/** `FAILOVER_MS` for the lease that etcd has granted. */
export function failoverMs(leaseMs: number): number {
  return FAILOVER_MS + leaseMs - LEASE_SECONDS * 1000;
}

/** Ends early at the signal. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => {});
}

/** Tells whether it ended in time. */
export async function within(ms: number, work: Promise<unknown> | undefined): Promise<boolean> {
  const over = new AbortController();
  const isDone = await Promise.race([Promise.resolve(work).then(() => true), pause(ms, over.signal)]).finally(
    () => over.abort(),
  );
  return isDone === true;
}
