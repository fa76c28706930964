import { Deque } from '../base/deque.js';
import type { Channel } from '../client/channel.js';
import { exchangeOf, routingKeyOf } from '../client/message.js';
import { CONTENT_HEAD_SIZE, FRAME_OVERHEAD } from '../protocols/amqp/codec/frame.js';
import { AcceptedKinds } from './accepted-kinds.js';
import { BackPressure } from './back-pressure.js';
import type { Destination } from './destination.js';
import type { Pending, PendingMessages } from './pending-messages.js';
import { type Refusal, Unconfirmed } from './unconfirmed.js';

/** One channel's run of publishes. It ends at a channel error, or when the one destination queue refuses a message. */
interface Run {
  readonly destination: Destination;
  readonly channel: Channel;
  readonly unconfirmed: Unconfirmed;
  /** Messages that the one destination queue has refused. */
  readonly refused: Pending[];
  /** How many may be unconfirmed. It grows by one with each confirm, so that a refusal wastes little. */
  window: number;
  /** The one unconfirmed message must be answered before another is sent. */
  isAlone: boolean;
  isOver: boolean;
  end(): void;
}

/** Publishes messages in order, through one channel after another, and decides what becomes of each that is refused. */
export class Sender {
  private readonly waiting = new Deque<Pending>();
  /** Messages to send again, before `waiting`. The next one is last. */
  private readonly again: Pending[] = [];
  private readonly acceptedKinds = new AcceptedKinds();
  private readonly backPressure = new BackPressure();
  /** How many of the next messages are sent one at a time, to find the one that made the destination close a channel. */
  private suspects = 0;
  private run: Run | undefined;
  private isStopped = false;

  constructor(
    private readonly pending: PendingMessages,
    private readonly onForwarded: () => void,
  ) {}

  get isWaitingForRoom(): boolean {
    return this.backPressure.head !== undefined;
  }

  /** How many messages a clean stop waits for. */
  get moving(): number {
    const unsent = this.isWaitingForRoom ? 0 : this.waiting.length + this.again.length;
    return unsent + (this.run?.unconfirmed.size ?? 0);
  }

  add(item: Pending): void {
    this.waiting.push(item);
    this.send();
  }

  stop(): void {
    this.isStopped = true;
  }

  /** Ends only when the connection fails. Messages with no answer by then are sent on the next connection. */
  async sendTo(destination: Destination): Promise<never> {
    for (;;) {
      const { run, closedBy } = await this.runChannel(destination);
      const { link } = destination;
      const mustWait = run.refused.length > 0;
      const outcome = this.requeueUnanswered(run, closedBy);
      if (!closedBy) await link.waitFor(run.channel.close());
      else if (!destination.isCausedByMessage(closedBy)) await link.waitFor(Promise.reject(closedBy));
      if (mustWait && outcome === 'all-requeued') await this.backPressure.wait(destination);
    }
  }

  /** Opens a channel and publishes on it until the run ends. */
  private async runChannel(destination: Destination): Promise<{ run: Run; closedBy: unknown }> {
    let onEnd = (_closedBy?: unknown): void => {};
    const ended = new Promise((resolve) => {
      onEnd = resolve;
    });
    const unconfirmed = new Unconfirmed(destination.stopsAtNack, (item, refusal) =>
      this.onAnswer(run, item, refusal),
    );
    const channel = await destination.openConfirmChannel({
      onConfirm: (confirm) => {
        unconfirmed.confirm(confirm);
        this.afterAnswers();
      },
      onReturn: (message) => unconfirmed.returned(message),
      onClose: onEnd,
    });
    const end = (): void => {
      run.isOver = true;
      onEnd();
    };
    const run: Run = {
      destination,
      channel,
      unconfirmed,
      refused: [],
      window: 1,
      isAlone: false,
      isOver: false,
      end,
    };
    this.run = run;
    this.send();
    try {
      return { run, closedBy: await destination.link.attempt.unlessFailed(ended) };
    } catch (failure) {
      this.requeueUnanswered(run, (failure as Error).cause);
      throw failure;
    }
  }

  private send(): void {
    const { run, again, waiting } = this;
    if (!run?.channel.isOpen || run.isOver || run.refused.length > 0 || this.isStopped) return;
    const { unconfirmed, destination } = run;
    const largestProperties = destination.link.writer.frameMax - FRAME_OVERHEAD - CONTENT_HEAD_SIZE;
    while (unconfirmed.size === 0 || (unconfirmed.size < run.window && !run.isAlone)) {
      const item = again.at(-1) ?? waiting.first();
      if (!item) return;
      const goesAlone =
        this.suspects > 0 || this.backPressure.sendsOneAtATime || !this.isSafeInRun(run, item);
      if (goesAlone && unconfirmed.size > 0) return;
      if (!again.pop()) waiting.shift();
      if (this.suspects > 0) this.suspects--;
      run.isAlone = goesAlone;
      if (item.outgoing.properties.length <= largestProperties) {
        run.channel.publish(item.outgoing);
        unconfirmed.add(item);
      } else this.park(item, 'its properties do not fit a frame of the destination');
    }
  }

  private park(item: Pending, reason: string): void {
    this.backPressure.forget(item);
    this.pending.park(item, reason);
  }

  private isSafeInRun({ destination }: Run, { outgoing }: Pending): boolean {
    return destination.confirmsBeforeClose || this.acceptedKinds.includes(outgoing);
  }

  private onAnswer(run: Run, item: Pending, refusal: Refusal | undefined): void {
    const { destination } = run;
    run.window++;
    if (!destination.confirmsBeforeClose) this.acceptedKinds.add(item.outgoing);
    if (!refusal) {
      this.backPressure.taken(item);
      this.onForwarded();
      this.pending.markSafe(item);
    } else if (!destination.target.waitsForRoom) this.park(item, explain(refusal, item));
    else if (refusal === 'nacked' && destination.stopsAtNack) {
      this.park(item, 'it is larger than the max-length-bytes of the destination queue');
    } else {
      run.refused.push(item);
      if (refusal === 'full') run.end();
    }
  }

  private afterAnswers(): void {
    const { run } = this;
    if (run && run.refused.length > 0 && run.unconfirmed.size === 0) run.end();
    this.send();
    this.pending.ackSafe();
  }

  /** Queues the run's refused and unanswered messages to be sent again. One that will never be taken is parked instead. */
  private requeueUnanswered(run: Run, error: unknown): 'all-requeued' | 'one-parked' {
    const { destination, refused } = run;
    const { backPressure, pending } = this;
    run.isOver = true;
    const unanswered = run.unconfirmed.drain();
    let isParked = false;
    if (refused[0] && backPressure.refused(refused[0], destination) === 'park') {
      this.park(refused.shift() as Pending, 'the destination queue nacks it even while it is empty');
      isParked = true;
    } else if (destination.isCausedByMessage(error)) {
      // The error names no message. Where several had no answer, they go one by one until it comes again.
      isParked = unanswered.length === 1;
      this.suspects = isParked ? 0 : unanswered.length;
      if (isParked) this.park(unanswered.pop() as Pending, error.replyText);
    }
    for (const item of refused.concat(unanswered).sort((a, b) => b.tag - a.tag)) this.again.push(item);
    pending.ackSafe();
    return isParked ? 'one-parked' : 'all-requeued';
  }
}

function explain(refusal: Refusal, { outgoing }: Pending): string {
  return refusal !== 'unroutable'
    ? 'the destination nacked it; one of its queues may be full'
    : `no queue of the destination takes the key '${routingKeyOf(outgoing)}' from exchange '${exchangeOf(outgoing)}'`;
}
