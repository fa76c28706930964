import type { MqttSession } from './session.js';

interface Share {
  readonly members: Set<MqttSession>;
  /** The absent member that is exempt from eviction, because the queue would be deleted sooner without it. */
  exempted?: MqttSession;
}

/** The members of each shared subscription, by its queue. */
export class Shares {
  private readonly byQueue = new Map<string, Share>();

  has(queue: string): boolean {
    return this.byQueue.has(queue);
  }

  join(queue: string, session: MqttSession): void {
    const share = this.byQueue.get(queue) ?? { members: new Set() };
    share.members.add(session);
    this.byQueue.set(queue, share);
  }

  leave(queue: string, session: MqttSession): 'emptied' | 'in-use' | 'not-a-member' {
    const share = this.byQueue.get(queue);
    if (!share?.members.delete(session)) return 'not-a-member';
    if (share.exempted === session) share.exempted = undefined;
    if (share.members.size > 0) return 'in-use';
    this.byQueue.delete(queue);
    return 'emptied';
  }

  /** Whether the queue would go sooner without this member. */
  dependsOn(queue: string, session: MqttSession, now: number): boolean {
    for (const other of this.byQueue.get(queue)?.members ?? [])
      if (other !== session && other.expiresAt(now) >= session.expiresAt(now)) return false;
    return true;
  }

  /** A queue exempts one session. Returns the session that was exempt until now, if it is another. */
  exempt(queue: string, session: MqttSession): MqttSession | undefined {
    const share = this.byQueue.get(queue) as Share;
    const former = share.exempted;
    share.exempted = session;
    return former === session ? undefined : former;
  }
}
