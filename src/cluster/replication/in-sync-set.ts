import type { CopyRef, Placement } from '../state/records.js';
import type { View } from '../state/view.js';

interface FollowerState {
  readonly node: string;
  readonly copy: string | undefined;
  readonly synced: number;
  readonly isHealthy: boolean;
}

/**
 * Which followers a leader's commits wait for. A copy is waited for before etcd lists it, and until etcd
 * has certainly dropped it. So whichever listed copy leads next has everything that was confirmed.
 */
export class InSyncSet {
  /** The followers that etcd is known to list. */
  listed: readonly CopyRef[];
  /** By the copy's id: the listed followers, and any that etcd may list already or soon will. */
  private awaited: Map<string, CopyRef>;
  /** A proposal has been sent to etcd and has had no answer, so etcd may list other followers than `listed`. */
  isUnsure = false;

  constructor(
    private readonly own: CopyRef,
    inSync: readonly CopyRef[],
    private readonly followers: ReadonlyMap<string, FollowerState>,
  ) {
    this.listed = inSync.filter(({ copy }) => copy !== own.copy);
    this.awaited = byCopy(this.listed);
  }

  /** The listed followers that keep up. */
  get healthy(): CopyRef[] {
    return this.listed.filter((ref) => this.followerOf(ref)?.isHealthy);
  }

  get isAnyJoining(): boolean {
    return this.awaited.size > this.listed.length;
  }

  get isAnyFailing(): boolean {
    return [...this.awaited.values()].some((ref) => !this.followerOf(ref)?.isHealthy);
  }

  /** The last commit that all awaited followers have synced, or -1 with fewer than `minimum` listed copies. */
  syncedByAll(shipped: number, minimum: number): number {
    let synced = this.listed.length + 1 >= minimum ? shipped : -1;
    for (const ref of this.awaited.values()) synced = Math.min(synced, this.followerOf(ref)?.synced ?? -1);
    return synced;
  }

  /** From now on commits wait for this follower, which lets it catch up under any load. */
  await(ref: CopyRef): void {
    this.awaited.set(ref.copy, ref);
  }

  /**
   * The followers that etcd should list, or nothing if no write is needed.
   * @param committed the last commit that a follower must have synced to be added
   */
  proposal(committed: number, { replicas }: Placement, view: View): CopyRef[] | undefined {
    const awaited = [...this.awaited.values()];
    const isFit = (ref: CopyRef): boolean => {
      const follower = this.followerOf(ref);
      return follower?.isHealthy === true && (follower.synced >= committed || this.isListed(ref));
    };
    const fit = awaited.filter(isFit);
    const staying = fit.filter(({ node }) => replicas.includes(node));
    const running = replicas.filter((node) => node !== this.own.node && view.members.has(node));
    const isEnough = (followers: CopyRef[]): boolean => followers.length + 1 >= view.minInSync;
    // Below the minimum no follower is dropped. Nothing is confirmed then, so all of them stay fit to lead.
    const unshrunk = awaited.filter((ref) => this.isListed(ref) || isFit(ref));
    const wanted =
      isEnough(staying) && staying.length >= running.length ? staying : isEnough(fit) ? fit : unshrunk;

    const isSame = wanted.length === this.listed.length && wanted.every((ref) => this.isListed(ref));
    const waitsInVain = awaited.some((ref) => !wanted.includes(ref) && !this.isJoining(ref));
    return isSame && !waitsInVain && !this.isUnsure ? undefined : wanted;
  }

  /** Call when etcd has taken a proposal, after which no earlier one can land. */
  settle(listed: readonly CopyRef[]): void {
    const joining = [...this.awaited.values()].filter((ref) => this.isJoining(ref));
    this.listed = listed;
    this.isUnsure = false;
    this.awaited = byCopy([...listed, ...joining]);
  }

  isListed({ copy }: { copy?: string }): boolean {
    return this.listed.some((ref) => ref.copy === copy);
  }

  private isJoining(ref: CopyRef): boolean {
    return !this.isListed(ref) && this.followerOf(ref)?.isHealthy === true;
  }

  private followerOf({ node, copy }: CopyRef): FollowerState | undefined {
    const follower = this.followers.get(node);
    return follower?.copy === copy ? follower : undefined;
  }
}

function byCopy(refs: readonly CopyRef[]): Map<string, CopyRef> {
  return new Map(refs.map((ref) => [ref.copy, ref]));
}
