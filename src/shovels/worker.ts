import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from '../base/errors.js';
import type { Vhost } from '../broker/vhost.js';
import type { ShovelRecord } from '../broker/vhost-record.js';
import type { RawMessage } from '../client/message.js';
import type { ShovelSettings } from '../definitions/shovel-shape.js';
import type { ShovelUri } from '../definitions/shovel-uri.js';
import { Attempt } from './attempt.js';
import { Destination, type Target } from './destination.js';
import { LARGEST_PREFETCH, type Link } from './link.js';
import { rewriter } from './rewrite.js';
import type { Source, Subscription } from './source.js';
import { Transfer } from './transfer.js';
import type { ShovelHost } from './transport.js';

const LONGEST_WAIT_MS = 30_000;
/** How long a stop waits for confirms, and for the connections to close. */
export const STOP_MS = 2000;
/** Limits on the messages that are kept in memory. `together` is divided by the number of the vhost's shovels when a transfer starts. */
const MOST_BYTES = { each: 16 * 1024 * 1024, together: 64 * 1024 * 1024 };

/** `finished` means that all the messages that were to be moved have been. */
export type Outcome = 'finished' | 'stopped';

export interface Job {
  readonly host: ShovelHost;
  readonly vhost: Vhost;
  readonly record: ShovelRecord;
  readonly settings: ShovelSettings & { destination: Target };
  readonly logger: Logger;
  /** Throws if there is no room. */
  park(delivery: RawMessage, reason: string): Promise<void>;
}

/** Moves messages from one queue to the destination: connects, and after a failure tries again, later each time. */
export class Worker {
  forwarded = 0;
  failures = 0;
  /** Why it is not running, unless it is starting. */
  failure: string | undefined;
  since: number;
  sourceUri: ShovelUri;
  destinationUri: ShovelUri;
  transfer: Transfer | undefined;
  /** Set while both ends are connected. */
  destination: Destination | undefined;

  private readonly stopping = new AbortController();
  private attempt: Attempt | undefined;
  private prefetch: number;
  private backoff = { waitMs: 0, forwarded: 0, startedAt: performance.now() };

  constructor(
    private readonly job: Job,
    private readonly source: Source,
  ) {
    this.since = job.vhost.engine.clock.wall();
    this.prefetch = job.settings.prefetch;
    this.sourceUri = source.uris[0] as ShovelUri;
    this.destinationUri = job.settings.destination.uris[0] as ShovelUri;
  }

  async run(): Promise<Outcome> {
    const { signal } = this.stopping;
    const { uris } = this.source;
    while (!signal.aborted) {
      try {
        await this.move();
        return signal.aborted ? 'stopped' : 'finished';
      } catch (error) {
        if (signal.aborted) break;
        this.noteFailure(error);
      }
      if (this.job.settings.reconnectDelayMs === 0) break;
      await this.backOff();
      this.sourceUri = uris[this.failures % uris.length] as ShovelUri;
    }
    return 'stopped';
  }

  /** Makes `run` end soon. */
  stop(): void {
    const { attempt, transfer, destination } = this;
    this.stopping.abort();
    if (!transfer || !destination) attempt?.abort();
    else {
      transfer.finish();
      setTimeout(() => attempt?.abort(), STOP_MS).unref();
    }
  }

  private async move(): Promise<void> {
    const { source, job } = this;
    const attempt = new Attempt(job.host, job.record);
    this.attempt = attempt;
    try {
      // The source comes first, so that what is published to it is kept for the shovel while the destination is away.
      const link = await attempt.open('source', this.sourceUri, { user: source.user });
      const subscription = await link.waitFor(source.prepare(link));
      const destination = await this.openDestination(attempt);
      if (subscription.limit > 0) await this.transferAll(link, subscription, destination);
      if (source.finish && !this.stopping.signal.aborted) await link.waitFor(source.finish(link));
      await attempt.close();
    } finally {
      this.endTransfer();
      attempt.abort();
    }
  }

  private openDestination(attempt: Attempt): Promise<Destination> {
    return Destination.open(attempt.child(), this.destinationUri, this.job.settings.destination);
  }

  private async transferAll(link: Link, subscription: Subscription, first: Destination): Promise<void> {
    const { attempt } = link;
    const checking = subscription.reader.checkPosition?.(link);
    if (checking) {
      this.noteRunning(first);
      await first.link.attempt.unlessFailed(link.waitFor(checking));
    }
    const channel = await link.waitFor(link.openChannel({ onClose: link.fail }));
    const transfer = new Transfer(link, channel, this.planFor(subscription));
    this.transfer = transfer;
    await transfer.start();
    // The source's connection stays while the destination's is replaced. Each requeue would count towards a delivery limit.
    for (let destination: Destination | undefined = first; ; destination = undefined) {
      try {
        destination ??= await this.openDestination(attempt);
        this.noteRunning(destination);
        return await transfer.sendTo(destination);
      } catch (error) {
        this.destination = undefined;
        if (attempt.hasFailed || this.stopping.signal.aborted || this.job.settings.reconnectDelayMs === 0)
          throw error;
        destination?.link.attempt.abort();
        this.noteFailure(error);
        await attempt.unlessFailed(this.backOff());
      }
    }
  }

  private planFor(subscription: Subscription) {
    const { settings, record, vhost, park } = this.job;
    return {
      ...subscription,
      ackMode: settings.ackMode,
      prefetch: this.prefetch,
      mostBytes: Math.min(MOST_BYTES.each, MOST_BYTES.together / (vhost.record.shovels?.length || 1)),
      rewrite: rewriter(settings, {
        name: record.name,
        vhost: vhost.name,
        sourceUri: this.sourceUri.bare,
        destinationUri: this.destinationUri.bare,
        now: () => vhost.engine.clock.wall(),
      }),
      park,
      onForwarded: () => {
        this.forwarded++;
      },
    };
  }

  private endTransfer(): void {
    const { transfer, job } = this;
    this.attempt = this.transfer = this.destination = undefined;
    if (!transfer) return;
    // RabbitMQ drops a connection that is not read for 30 s. A prefetch that fits in memory keeps the next one from being paused.
    if (transfer.pending.isFull)
      this.prefetch = Math.min(Math.ceil(transfer.pending.count / 2) || 1, this.prefetch || LARGEST_PREFETCH);
    const orphans = transfer.stop();
    for (const [index, delivery] of orphans.entries()) {
      try {
        job.park(delivery, 'the shovel stopped after the source had let go of it').catch(() => {});
      } catch (error) {
        const facts = { count: orphans.length - index, reason: messageOf(error) };
        job.logger.error(facts, 'shovel has lost messages that its ack-mode had acked');
        return;
      }
    }
  }

  /** Also takes the next destination URI once every source URI has been tried, so that all pairs get a turn. */
  private async backOff(): Promise<void> {
    const { waitMs: last, forwarded, startedAt } = this.backoff;
    const { reconnectDelayMs, destination } = this.job.settings;
    const wasHealthy = this.forwarded > forwarded || performance.now() - startedAt > LONGEST_WAIT_MS;
    const waitMs = Math.max(reconnectDelayMs, wasHealthy ? 0 : Math.min(last * 2, LONGEST_WAIT_MS));
    this.backoff = { waitMs, forwarded: this.forwarded, startedAt: performance.now() + waitMs };
    const turn = Math.floor(this.failures / this.source.uris.length);
    await sleep(waitMs, undefined, { signal: this.stopping.signal }).catch(() => {});
    this.destinationUri = destination.uris[turn % destination.uris.length] as ShovelUri;
  }

  private noteRunning(destination: Destination): void {
    if (this.destination) return;
    this.destination = destination;
    this.failure = undefined;
    this.since = this.job.vhost.engine.clock.wall();
    this.job.logger.info('shovel is running');
  }

  private noteFailure(error: unknown): void {
    const reason = messageOf(error);
    if (reason !== this.failure) this.job.logger.warn({ reason }, 'shovel has stopped');
    if (this.failure === undefined) this.since = this.job.vhost.engine.clock.wall();
    this.failure = reason;
    this.failures++;
  }
}
