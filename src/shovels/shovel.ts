import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, preconditionFailed } from '../base/errors.js';
import type { Vhost } from '../broker/vhost.js';
import type { FormerSource, ShovelRecord } from '../broker/vhost-record.js';
import type { RawMessage } from '../client/message.js';
import { forgetFormerSource } from '../definitions/shovel-draft.js';
import { assertNoLoop, sharePlace } from '../definitions/shovel-ends.js';
import { shovelFrom, soleQueueOf } from '../definitions/shovel-shape.js';
import { ShovelUri } from '../definitions/shovel-uri.js';
import { Attempt } from './attempt.js';
import { FormerQueue } from './former-queue.js';
import type { Link } from './link.js';
import { ABANDONED_AFTER_MS, OwnQueue } from './own-queue.js';
import { ParkingQueue } from './parking-queue.js';
import { SourceQueue, selectionOf } from './source-queue.js';
import type { Redrive, RedriveResult, ShovelStatus } from './status.js';
import type { ShovelHost } from './transport.js';
import { type Job, type Outcome, STOP_MS, Worker } from './worker.js';

const CHECK_PARKED_MS = 250;
const LOG_PARKING_EVERY_MS = 10_000;

/** Runs one definition: a worker for its source, one for each queue that an edit has left, and one for a redrive. */
export class Shovel {
  private readonly job: Job;
  private readonly source: SourceQueue;
  private readonly parking: ParkingQueue;
  private readonly main: Worker;
  private readonly formerWorkers = new Set<Worker>();
  private readonly backgroundJobs = new Set<Promise<unknown>>();
  private readonly stopping = new AbortController();
  private redriver: Worker | undefined;
  /** By workers that have ended. */
  private forwardedEarlier = 0;
  private lastParked: { reason: string; loggedAt: number } | undefined;
  private finishedAt: number | undefined;

  /** Throws if the definition must not run. */
  constructor(host: ShovelHost, vhost: Vhost, record: ShovelRecord) {
    const settings = shovelFrom(record.value);
    assertNoLoop(settings, vhost.name, record.name);
    const waitsForRoom = soleQueueOf(settings.destination) !== undefined;
    const logger = host.broker.context.logger.child({ vhost: vhost.name, shovel: record.name });
    this.job = {
      host,
      vhost,
      record,
      logger,
      settings: { ...settings, destination: { ...settings.destination, waitsForRoom } },
      park: (delivery, reason) => this.park(delivery, reason),
    };
    this.parking = new ParkingQueue(vhost, record.name);
    this.source = new SourceQueue(vhost, record, settings, logger);
    this.main = new Worker(this.job, this.source);
  }

  get status(): ShovelStatus {
    const { main, finishedAt } = this;
    const { destination, transfer, failure } = main;
    const { remaining } = this.source.countdown;
    const workers = [main, ...this.formerWorkers, ...(this.redriver ? [this.redriver] : [])];
    const blockedReason =
      transfer?.pending.parkingProblem ??
      (transfer?.sender.isWaitingForRoom
        ? 'the destination nacked a message; its queue may be full'
        : undefined);
    const hasEnded = failure !== undefined || finishedAt !== undefined;
    return {
      state: destination ? 'running' : hasEnded ? 'terminated' : 'starting',
      since: finishedAt ?? main.since,
      reason: failure ?? blockedReason ?? this.notice,
      isBlocked:
        destination !== undefined &&
        (blockedReason !== undefined || destination.link.blockedBy !== undefined),
      sourceUri: main.sourceUri.bare,
      destinationUri: main.destinationUri.bare,
      forwarded: workers.reduce((sum, worker) => sum + worker.forwarded, this.forwardedEarlier),
      pending: workers.reduce((sum, worker) => sum + (worker.transfer?.pending.count ?? 0), 0),
      remaining: Number.isFinite(remaining) ? remaining : undefined,
      failures: main.failures,
    };
  }

  /** It has finished only once nothing is parked. */
  async run(): Promise<Outcome> {
    const { signal } = this.stopping;
    for (const former of this.job.record.formerSources ?? []) {
      this.inBackground(this.emptyFormer(former)).catch((error) =>
        this.job.logger.warn({ reason: messageOf(error) }, 'shovel could not forget a former source'),
      );
    }
    if ((await this.main.run()) === 'stopped') return 'stopped';
    this.main.failure = undefined;
    this.finishedAt = this.job.vhost.engine.clock.wall();
    // A shovel that deleted itself with messages parked would look as if every message had arrived.
    while (!signal.aborted && (this.parking.count > 0 || this.backgroundJobs.size > 0))
      await sleep(CHECK_PARKED_MS, undefined, { signal }).catch(() => {});
    return signal.aborted ? 'stopped' : 'finished';
  }

  /** Makes `run` end soon. */
  stop(): void {
    this.stopping.abort();
    for (const worker of [this.main, this.redriver, ...this.formerWorkers]) worker?.stop();
  }

  /** Tries each parked message once. One that is refused again is parked again, behind the others. */
  async redrive({ count = Number.POSITIVE_INFINITY, queue }: Redrive): Promise<RedriveResult> {
    if (this.redriver) throw preconditionFailed('a redrive of this shovel is under way');
    const { job } = this;
    const target = queue !== undefined && { queue, exchange: undefined, key: undefined, isPredeclared: true };
    const destination = { ...job.settings.destination, ...target, waitsForRoom: false };
    let parked = 0;
    const worker = new Worker(
      {
        ...job,
        settings: { ...job.settings, destination, ackMode: 'on-confirm', reconnectDelayMs: 0 },
        logger: job.logger.child({ queue: this.parking.name }),
        park: (delivery, reason) => job.park(delivery, reason).then(() => void parked++),
      },
      this.parking.asSource(count),
    );
    worker.destinationUri = this.main.destinationUri;
    this.redriver = worker;
    const outcome = await this.inBackground(worker.run());
    this.redriver = undefined;
    this.forwardedEarlier += worker.forwarded;
    if (outcome === 'finished') return { forwarded: worker.forwarded, parked };
    const reason = worker.failure ?? 'the shovel was stopped';
    throw preconditionFailed(`the redrive ended after ${worker.forwarded} messages: ${reason}`);
  }

  /** Removes what the shovel has made and no longer needs. `next` is its new definition, unless it is deleted. */
  async cleanUp(next: ShovelRecord | undefined): Promise<void> {
    await Promise.allSettled(this.backgroundJobs);
    const { source, parking } = this;
    const { own } = source;
    const { logger, settings } = this.job;
    const nextSettings = next && shovelFrom(next.value);
    if (!next) parking.deleteIfEmpty();
    if (!next && parking.count > 0)
      logger.warn({ queue: parking.name }, 'a deleted shovel has left parked messages');
    if (source.hasGroup && (!nextSettings || selectionOf(nextSettings) !== selectionOf(settings)))
      await this.atSource('its consumer group', (link) => source.group.deleteGroup(link));
    if (!own) return;
    if (!next || !nextSettings) return this.atSource('its queue', (link) => own.delete(link));
    const laterSources = (next.formerSources ?? []).flatMap(urisOf);
    if (nextSettings.source.exchange !== undefined) laterSources.push(...nextSettings.source.uris);
    if (sharePlace(laterSources, source.uris)) return;
    // The user who has edited the shovel may not connect to the old source, so nothing will empty that queue.
    logger.warn({ queue: own.name }, 'shovel has another source, and left its queue with what it holds');
    await this.atSource('a binding', (link) => own.stopCollecting(link));
  }

  /** What an operator should know of a shovel that has no failure. */
  private get notice(): string | undefined {
    if (this.parking.count > 0) {
      if (this.finishedAt !== undefined) return 'it has finished, and deletes itself once nothing is parked';
      return `messages are parked${this.lastParked ? `, the latest because ${this.lastParked.reason}` : ''}`;
    }
    const failure = [...this.formerWorkers].find((worker) => worker.failure)?.failure;
    return failure && `its queue at a former source is not emptied yet: ${failure}`;
  }

  private park(delivery: RawMessage, reason: string): Promise<void> {
    const synced = this.parking.park(delivery, reason);
    const now = performance.now();
    const loggedAt = this.lastParked?.loggedAt ?? Number.NEGATIVE_INFINITY;
    const isLogged = now - loggedAt >= LOG_PARKING_EVERY_MS;
    if (isLogged) this.job.logger.warn({ queue: this.parking.name, reason }, 'shovel has parked a message');
    this.lastParked = { reason, loggedAt: isLogged ? now : loggedAt };
    return synced;
  }

  private inBackground<T>(work: Promise<T>): Promise<T> {
    this.backgroundJobs.add(work);
    return work.finally(() => this.backgroundJobs.delete(work));
  }

  private async emptyFormer(former: FormerSource): Promise<void> {
    const { job } = this;
    const { host, vhost, record, settings } = job;
    const queue = new OwnQueue(record, settings.source, job.logger);
    const logger = job.logger.child({ queue: queue.name });
    const worker = new Worker({ ...job, logger }, new FormerQueue(urisOf(former), queue, settings.source));
    // By then the queue has expired, if the source could not be reached all that time.
    const isLate = () =>
      Date.now() > former.leftAt + ABANDONED_AFTER_MS && worker.failure?.startsWith('source');
    const timer = setInterval(() => isLate() && worker.stop(), 60_000).unref();
    this.formerWorkers.add(worker);
    const outcome = await worker.run();
    clearInterval(timer);
    this.formerWorkers.delete(worker);
    this.forwardedEarlier += worker.forwarded;
    if (outcome === 'finished' || isLate())
      await host.broker.change((draft) => forgetFormerSource(draft, vhost.name, record, former));
  }

  private async atSource(what: string, work: (link: Link) => Promise<void>): Promise<void> {
    const { host, record, logger } = this.job;
    const uri = this.main.sourceUri;
    if (uri.isLocal && !host.broker.vhosts.has(uri.vhost)) return;
    const attempt = new Attempt(host, record);
    const timer = setTimeout(attempt.abort, STOP_MS);
    try {
      const link = await attempt.open('source', uri);
      await link.waitFor(work(link));
      await attempt.close();
    } catch (error) {
      logger.warn({ queue: this.source.name, reason: messageOf(error) }, `shovel left ${what} behind`);
    } finally {
      clearTimeout(timer);
      attempt.abort();
    }
  }
}

function urisOf({ uris }: FormerSource): ShovelUri[] {
  return uris.map((text) => new ShovelUri(text));
}
