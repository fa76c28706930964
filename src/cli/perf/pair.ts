import type { Client } from './client.js';
import { Confirms } from './confirms.js';
import { Consumer } from './consumer.js';
import type { Latency } from './latency.js';
import { MessageRing } from './message-ring.js';
import { Publisher } from './publisher.js';
import type { Shape } from './shapes.js';

/** A publisher and the consumer of its messages. A backlog has one or the other at a time. */
export class Pair {
  publisher: Publisher | undefined;
  consumer: Consumer | undefined;
  private isStarted = false;

  /** @param limit how many messages pass through it; infinite until `stop` in a timed run */
  constructor(
    private readonly shape: Shape,
    private readonly queues: string[],
    private limit: number,
    private readonly onFinished: () => void,
  ) {}

  get isFinished(): boolean {
    return this.settled >= this.limit;
  }

  /** Whether the broker owes a delivery or a confirm. At a slow rate it often does not. */
  get isWaiting(): boolean {
    return this.settled < (this.publisher?.published ?? this.limit);
  }

  /** Messages that need nothing more from the broker. */
  private get settled(): number {
    return Math.min(this.answered, this.publisher?.published ?? Number.POSITIVE_INFINITY);
  }

  async addPublisher(client: Client, exchange: string, latency: Latency): Promise<void> {
    const { shape, queues, limit } = this;
    const channel = await client.connect();
    const { connection } = channel;
    if (shape.confirm) await channel.call('confirm.select', {});
    const ring = new MessageRing({ shape, exchange, queues, limit, frameMax: connection.writer.frameMax });
    this.publisher = new Publisher(
      connection,
      ring,
      shape.confirm ? new Confirms(latency) : undefined,
      this.advance,
    );
  }

  async addConsumer(client: Client, latency: Latency | undefined): Promise<void> {
    this.consumer = new Consumer(await client.connect(), this.queues, this.shape, latency, this.advance);
  }

  start(): void {
    this.isStarted = true;
    this.advance();
  }

  /** Publishes no more. The pair finishes when what is in flight has arrived. */
  stop(): void {
    this.limit = this.publisher?.published ?? 0;
    this.advance();
  }

  readonly advance = (): void => {
    if (!this.isStarted) return;
    this.publisher?.publishUpTo(Math.min(this.answered + this.shape.inFlight, this.limit));
    if (this.isFinished) this.onFinished();
  };

  /** Messages that are both delivered and confirmed, or the one of the two that this pair waits for. */
  private get answered(): number {
    return Math.min(
      this.consumer?.completed ?? Number.POSITIVE_INFINITY,
      this.publisher?.confirms?.confirmed ?? Number.POSITIVE_INFINITY,
    );
  }
}
