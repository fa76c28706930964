import { Deque } from '../base/deque.js';
import { messageOf } from '../base/errors.js';
import { CONTENT_HEAD_SIZE, FRAME_OVERHEAD } from '../protocols/amqp/codec/frame.js';
import { BackPressure } from './back-pressure.js';
import type { Destination } from './destination.js';
import { Outlet } from './outlet.js';
import { Precedents } from './precedents.js';
import type { Item, Relay } from './relay.js';
import type { Refusal } from './unconfirmed.js';

/** One channel's run of publishes. It ends at a channel error, or when the one destination queue refuses a message. */
interface Run {
  readonly destination: Destination;
  readonly outlet: Outlet;
  /** What the one destination queue has refused. */
  readonly refused: Item[];
  /** How many may be unconfirmed. It grows by one with each confirm, so that a refusal wastes little. */
  window: number;
  /** A message is out that no other may follow before its answer. */
  isAlone: boolean;
  isOver: boolean;
  end(error?: Error): void;
}

/** Publishes messages in order, through one channel after another, and decides what becomes of each that is refused. */
export class Sender {
  private readonly waiting = new Deque<Item>();
  /** Those that go before `waiting`, with the next one last. */
  private readonly again: Item[] = [];
  private readonly precedents = new Precedents();
  private readonly backPressure = new BackPressure();
  /** How many of the next messages go alone, since one of them has closed a channel. */
  private suspects = 0;
  private run: Run | undefined;
  private isStopped = false;

  constructor(
    private readonly relay: Relay,
    private readonly onForwarded: () => void,
  ) {}

  get isWaitingForRoom(): boolean {
    return this.backPressure.head !== undefined;
  }

  /** Those that a clean stop waits for. */
  get moving(): number {
    const unsent = this.isWaitingForRoom ? 0 : this.waiting.length + this.again.length;
    return unsent + (this.run?.outlet.size ?? 0);
  }

  add(item: Item): void {
    this.waiting.push(item);
    this.send();
  }

  stop(): void {
    this.isStopped = true;
  }

  /** Ends only when the connection fails. What had no answer by then is sent to the next. */
  async sendTo(destination: Destination): Promise<never> {
    for (;;) {
      const { run, ended } = await this.start(destination);
      const error = await destination.attempt.unlessFailed(ended).catch((failure: Error) => {
        this.takeBack(run, failure.cause);
        throw failure;
      });
      const [refused] = run.refused;
      const isParked = this.takeBack(run, error);
      if (error && !destination.isCausedByMessage(error)) await destination.at(Promise.reject(error));
      if (!error) await destination.at(run.outlet.close());
      if (refused && !isParked) await this.backPressure.wait(destination);
    }
  }

  private async start(destination: Destination): Promise<{ run: Run; ended: Promise<Error | undefined> }> {
    let resolve = (_?: Error): void => {};
    const ended = new Promise<Error | undefined>((onEnd) => {
      resolve = onEnd;
    });
    const outlet = new Outlet(destination, await destination.openChannel(), {
      onAnswer: (item, refusal) => this.onAnswer(run, item, refusal),
      afterAnswers: () => this.afterAnswers(run),
      onError: (error) => run.end(error),
    });
    const end = (error?: Error): void => {
      run.isOver = true;
      resolve(error);
    };
    const run: Run = { destination, outlet, refused: [], window: 1, isAlone: false, isOver: false, end };
    this.run = run;
    this.send();
    return { run, ended };
  }

  private send(): void {
    const { run, again, waiting } = this;
    if (!run || run.isOver || run.refused.length > 0 || this.isStopped) return;
    const { outlet, destination } = run;
    const largestProperties = destination.link.client.frameMax - FRAME_OVERHEAD - CONTENT_HEAD_SIZE;
    while (outlet.size === 0 || (outlet.size < run.window && !run.isAlone)) {
      const item = again.at(-1) ?? waiting.first();
      if (!item) return;
      const goesAlone = this.suspects > 0 || this.backPressure.wantsSingles || !this.isSafeInRun(run, item);
      if (goesAlone && outlet.size > 0) return;
      if (!again.pop()) waiting.shift();
      if (this.suspects > 0) this.suspects--;
      run.isAlone = goesAlone;
      if (item.parcel.properties.length <= largestProperties) outlet.publish(item);
      else this.park(item, 'its properties do not fit a frame of the destination');
    }
  }

  private park(item: Item, reason: string): void {
    this.backPressure.forget(item);
    this.relay.park(item, reason);
  }

  private isSafeInRun({ destination }: Run, { parcel }: Item): boolean {
    return destination.confirmsBeforeClose || this.precedents.cover(parcel);
  }

  private onAnswer(run: Run, item: Item, refusal: Refusal | undefined): void {
    const { destination } = run;
    run.window++;
    if (!destination.confirmsBeforeClose) this.precedents.add(item.parcel);
    if (!refusal) {
      this.backPressure.taken(item);
      this.onForwarded();
      this.relay.markSafe(item);
    } else if (!destination.target.waitsForRoom) this.park(item, explain(refusal, item));
    else if (refusal === 'nacked' && destination.stopsAtNack) {
      this.park(item, 'it is larger than the max-length-bytes of the destination queue');
    } else {
      run.refused.push(item);
      if (refusal === 'full') run.end();
    }
  }

  private afterAnswers(run: Run): void {
    if (run.refused.length > 0 && run.outlet.size === 0) run.end();
    this.send();
    this.relay.flush();
  }

  /** Puts what the run has not delivered back in line, but for a message that will never be taken. Tells whether there was one. */
  private takeBack(run: Run, error: unknown): boolean {
    const { destination, refused } = run;
    const { backPressure, relay } = this;
    run.isOver = true;
    const unanswered = run.outlet.abandon();
    let isParked = false;
    if (refused[0] && !backPressure.refused(refused[0], destination)) {
      this.park(refused.shift() as Item, 'the destination queue nacks it even while it is empty');
      isParked = true;
    } else if (destination.isCausedByMessage(error)) {
      // The error names no message. Where several had no answer, they go one by one until it comes again.
      isParked = unanswered.length === 1;
      this.suspects = isParked ? 0 : unanswered.length;
      if (isParked) this.park(unanswered.pop() as Item, replyTextOf(error));
    }
    for (const item of refused.concat(unanswered).sort((a, b) => b.tag - a.tag)) this.again.push(item);
    relay.flush();
    return isParked;
  }
}

function explain(refusal: Refusal, { parcel: { exchange, routingKey } }: Item): string {
  return refusal !== 'unroutable'
    ? 'the destination nacked it; one of its queues may be full'
    : `no queue of the destination takes the key '${routingKey}' from exchange '${exchange}'`;
}

function replyTextOf(error: unknown): string {
  return /with message "(.*)"$/s.exec(messageOf(error))?.[1] ?? messageOf(error);
}
