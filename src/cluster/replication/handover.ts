import type { Logger } from 'pino';
import { BrokerError, messageOf } from '../../base/errors.js';
import { transientQueues } from '../../broker/topology/transient-state.js';
import type { Vhost } from '../../broker/vhost.js';
import type { SpillStore } from '../../storage/spill-store.js';
import type { LocalNode } from '../local-node.js';
import type { Placement } from '../state/records.js';
import { Ticks } from '../timing.js';
import type { StepDown } from './leader.js';
import type { Replicator } from './replicator.js';
import { SpillSender } from './spill-sender.js';

/** A node that is stopping tries each successor this often, with no backoff. */
const MOST_TRIES_WHEN_STOPPING = 2;
const MOST_DOUBLINGS = 4;

interface FailedAttempts {
  readonly count: number;
  readonly retryAtTick: number;
  /** The successor's version cannot take transient messages. */
  readonly isTooOld: boolean;
}

/** Decides when a leader steps down by plan, and for whom, and first sends that node the transient messages. */
export class Handover {
  sender: SpillSender | undefined;

  private isSentAhead = false;
  /** By the successor's life, so that a node which is started again gets a new chance. */
  private readonly failures = new Map<string | undefined, FailedAttempts>();
  private ticks = 0;
  private ticksStopping = 0;

  constructor(
    private readonly node: LocalNode,
    private readonly replicator: Replicator,
    private readonly logger: Logger,
    private readonly onChange: () => void,
  ) {}

  /**
   * Gives the step-down once it is time for it.
   * @param hasIncomingSpill the vhost is about to open with transient messages, which only an open vhost can
   * pass on
   */
  review(
    placement: Placement,
    vhost: Vhost | undefined,
    spill: SpillStore | undefined,
    hasIncomingSpill: boolean,
  ): StepDown | undefined {
    const { isStopping } = this.node;
    const successors = this.successorsFor(placement);
    if (this.sender && !successors.includes(this.sender.successor))
      this.callOff(this.sender, new Error('that node can no longer take over, or need not'));
    if (!vhost?.isRunning || !spill)
      return hasIncomingSpill && this.mayWait(placement) ? undefined : this.stepDownFor(successors[0]);
    if (isStopping && successors.length === 0 && this.mayWait(placement) && hasTransientState(vhost, spill))
      return undefined;
    if (this.sender)
      return this.isSentAhead ? this.stepDownFor(this.sender.successor, this.sender) : undefined;

    const able = successors.filter((node) => !this.failuresWith(node)?.isTooOld);
    const next = able.find((node) => this.mayTry(node));
    if (next) this.sendAhead(next, spill);
    if (next || (able.length > 0 && !isStopping)) return undefined;
    const [successor] = successors;
    return this.stepDownFor(successor, undefined, successor && this.whyNotTo(successor));
  }

  tick(): void {
    this.ticks++;
    this.ticksStopping += Number(this.node.isStopping);
  }

  /** The vhost stays here, and that successor is tried again later. */
  callOff(sender: SpillSender, error: unknown): void {
    if (sender !== this.sender) return;
    this.stop();
    const { successor } = sender;
    const count = (this.failuresWith(successor)?.count ?? 0) + 1;
    const retryAtTick = this.ticks + Ticks.afterFailedHandover * 2 ** Math.min(count - 1, MOST_DOUBLINGS);
    const isTooOld = error instanceof BrokerError && error.reply === 'NOT_IMPLEMENTED';
    this.failures.set(this.lifeOf(successor), { count, retryAtTick, isTooOld });
    if (!isTooOld) this.logger.warn({ successor, reason: messageOf(error) }, 'a handover is called off');
    this.onChange();
  }

  stop(): void {
    this.sender?.close();
    this.sender = undefined;
    this.isSentAhead = false;
  }

  /** The nodes that could take over now, best first. None if the leader should stay. */
  private successorsFor({ successor: wanted, replicas }: Placement): string[] {
    const { name, state, isStopping } = this.node;
    const { replicator } = this;
    const { view } = state;
    // A leader whose copy is being moved to another node leads on until that node has caught up.
    const isUnplaced =
      !replicas.includes(name) && !(wanted && view.isActive(wanted) && replicas.includes(wanted));
    const mustGo = isStopping || isUnplaced || (view.nodes.get(name)?.state ?? 'active') !== 'active';
    if (!mustGo && wanted === undefined) return [];
    // A handover needs etcd, and one that leaves too few copies would only close the vhost.
    if (!state.isWritable || !(isStopping || replicator.hasEnoughCopies)) return [];
    const fit = replicator.inSync.healthy
      .map(({ node }) => node)
      .filter((node) => view.isActive(node) && replicas.includes(node));
    return view
      .candidatesFor(replicator.request.vhostId)
      .filter((node) => fit.includes(node) && (mustGo || node === wanted));
  }

  private stepDownFor(
    successor: string | undefined,
    sender?: SpillSender,
    loss?: string,
  ): StepDown | undefined {
    const { isStopping } = this.node;
    if (!isStopping && successor === undefined) return undefined;
    const reason = isStopping ? 'the node is stopping' : `it hands over to ${successor}`;
    return { reason, successor, isPlanned: true, sender, loss: loss ?? 'no other node can take over now' };
  }

  /** A node that is stopping gives the others a moment to become able to take over. */
  private mayWait({ replicas }: Placement): boolean {
    const { name, state, isStopping } = this.node;
    const isAnyLeft = replicas.some((node) => node !== name && state.view.isActive(node));
    return !isStopping || (isAnyLeft && this.ticksStopping < Ticks.waitForSuccessor);
  }

  private whyNotTo(successor: string): string {
    if (!this.failuresWith(successor)?.isTooOld) return `they could not be sent to ${successor}`;
    const version = this.node.state.view.members.get(successor)?.version;
    return `${successor} runs version ${version}, which cannot take them`;
  }

  private mayTry(successor: string): boolean {
    const { count = 0, retryAtTick = 0 } = this.failuresWith(successor) ?? {};
    return this.node.isStopping ? count < MOST_TRIES_WHEN_STOPPING : this.ticks >= retryAtTick;
  }

  private sendAhead(successor: string, spill: SpillStore): void {
    const sender = new SpillSender(this.node, this.replicator.request, successor, spill);
    this.sender = sender;
    sender.sendAhead().then(
      () => {
        this.isSentAhead ||= sender === this.sender;
        this.onChange();
      },
      (error) => this.callOff(sender, error),
    );
  }

  private failuresWith(node: string): FailedAttempts | undefined {
    return this.failures.get(this.lifeOf(node));
  }

  private lifeOf(node: string): string | undefined {
    return this.node.state.view.members.get(node)?.life;
  }
}

function hasTransientState({ topology }: Vhost, spill: SpillStore): boolean {
  return spill.storedBytes > 0 || transientQueues(topology).length > 0;
}
