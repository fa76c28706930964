import { Deque } from '../../base/deque.js';
import { Task } from '../../base/scheduler.js';
import type { Vhost } from '../../broker/vhost.js';
import type { Message, Receipt } from '../../message/message.js';
import type { Queue } from '../queue/message-queue.js';

const NO_TICKET = -1;

/** A publish that is confirmed when its commit is durable, or when all its queues have had it acknowledged. */
class PendingConfirm implements Receipt {
  constructor(
    private readonly confirms: Confirms,
    readonly tag: number,
    readonly round: number,
    public queuesLeft: number,
    private readonly ticket: number,
  ) {}

  acknowledged(): void {
    if (--this.queuesLeft === 0) this.confirms.acknowledged(this.ticket);
  }
}

/** Numbers a channel's publishes, and has them answered in order as each becomes safe. */
export abstract class Confirms {
  protected lastTag = 0;
  protected answeredUpTo = 0;
  private readonly pending = new Deque<PendingConfirm>();
  private awaitedRound = 0;
  private isClosed = false;
  private readonly flushing = new Task(() => (this.mayWait() ? this.lastDueTag() : this.flush()));

  constructor(protected readonly vhost: Vhost) {}

  /** Sends the answers up to this number, and sets `answeredUpTo`. */
  protected abstract answerUpTo(tag: number): void;
  protected abstract mayWait(): boolean;

  get unanswered(): number {
    return this.lastTag - this.answeredUpTo;
  }

  /** Numbers a publish that needs nothing more. */
  accept(): void {
    this.lastTag++;
    this.scheduleFlush();
  }

  /** Numbers a publish that no queue stores. */
  acceptUnstored(message: Message, queues: readonly Queue[]): void {
    if (this.vhost.intake.needsProof(message, queues)) this.awaitSaved();
    else this.accept();
  }

  /** Numbers a publish that has to be synced, unless the receipt hears of an ack from each of its queues first. */
  awaitCommit(queues: readonly Queue[], message: Message): Receipt {
    const { commits, deferral, isReplicated } = this.vhost.stores.durable;
    const isDeferred = deferral.isOn && !message.hasDelay && queues.every(isPrompt);
    const ticket = isDeferred ? deferral.expectAcks(message.bodySize) : NO_TICKET;
    // A replicated vhost never confirms on acks, so it waits for one more than can come.
    const acks = queues.length + Number(isReplicated);
    const confirm = new PendingConfirm(this, ++this.lastTag, commits.round, acks, ticket);
    this.pending.push(confirm);
    this.awaitRound();
    if (!isDeferred) commits.now();
    return confirm;
  }

  acknowledged(ticket: number): void {
    this.vhost.stores.durable.deferral.acknowledged(ticket);
    this.scheduleFlush();
  }

  /** Numbers something that is answered once every change so far is durable. */
  awaitSaved(): void {
    const { commits } = this.vhost;
    this.pending.push(new PendingConfirm(this, ++this.lastTag, commits.round, 1, NO_TICKET));
    this.awaitRound();
    commits.now();
  }

  scheduleFlush(): void {
    this.vhost.context.scheduler.schedule(this.flushing);
  }

  flush(): void {
    if (!this.isClosed) this.answerUpTo(this.lastDueTag());
  }

  /** Sends what is due and then nothing more: the channel's number may be used again. */
  close(): void {
    this.flush();
    this.isClosed = true;
  }

  /** Forgets the publishes that no longer wait, and returns the tag before the first that does. */
  private lastDueTag(): number {
    const { pending } = this;
    const { durableRound } = this.vhost.commits;
    for (let first = pending.first(); first; first = pending.first()) {
      if (first.queuesLeft > 0 && first.round > durableRound) return first.tag - 1;
      pending.shift();
    }
    return this.lastTag;
  }

  private awaitRound(): void {
    const { commits } = this.vhost;
    if (this.awaitedRound === commits.round) return;
    this.awaitedRound = commits.round;
    commits.afterRound(() => this.scheduleFlush());
  }
}

function isPrompt(queue: Queue): boolean {
  return queue.ingress.arePrompt;
}
