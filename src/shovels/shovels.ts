import { isDeepStrictEqual } from 'node:util';
import { Condition } from '../base/condition.js';
import { messageOf, preconditionFailed } from '../base/errors.js';
import type { Vhost } from '../broker/vhost.js';
import { findShovel, type ShovelRecord } from '../broker/vhost-record.js';
import { ownerOf } from './local-user.js';
import { forgetProgress } from './progress.js';
import type { Shovel } from './shovel.js';
import { idleStatus, type Redrive, type RedriveResult, type ShovelStatus } from './status.js';
import type { ShovelHost } from './transport.js';

/** One run of one definition. */
interface Run {
  readonly vhost: Vhost;
  readonly record: ShovelRecord;
  /** The tags of its user. A local end keeps those that it connected with, so a change restarts the shovel. */
  readonly tags: readonly string[] | undefined;
  shovel?: Shovel;
  /** Why it could not be started, or not be deleted when it was done. */
  fault?: string;
  isStopped: boolean;
  stop(): void;
}

/** Keeps a shovel running for each definition, while its vhost is open on this node. */
export class Shovels {
  private readonly runs = new Map<string, Run>();
  /** The end of the latest run under each key. The next waits for it, so two never move messages at once. */
  private readonly endings = new Map<string, Promise<void>>();
  /** Runs that have not ended, including stopped ones that are still closing. */
  private readonly active = new Set<Run>();
  /** Vhosts that are about to close on this node. */
  private readonly leaving = new WeakSet<Vhost>();
  private isClosed = false;

  constructor(private readonly host: ShovelHost) {}

  start(): void {
    this.host.broker.watchers.add(() => this.reconcile());
    this.host.broker.beforeHandover.add((vhost) => this.leave(vhost));
    this.reconcile();
  }

  statusOf(vhost: Vhost, name: string): ShovelStatus {
    const run = this.runs.get(keyOf(vhost, name));
    const fault = vhost.isRunning ? run?.fault : vhost.downError().message;
    return (fault === undefined && run?.shovel?.status) || idleStatus(vhost.engine.clock.wall(), fault);
  }

  restart(vhost: Vhost, name: string): void {
    this.runs.get(keyOf(vhost, name))?.stop();
    this.reconcile();
  }

  redrive(vhost: Vhost, name: string, request: Redrive): Promise<RedriveResult> {
    const shovel = this.runs.get(keyOf(vhost, name))?.shovel;
    if (!vhost.isRunning) throw vhost.downError();
    if (shovel) return shovel.redrive(request);
    throw preconditionFailed(
      `the shovel has not started: ${this.statusOf(vhost, name).reason ?? 'try again'}`,
    );
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const run of this.runs.values()) run.stop();
    await Promise.all(this.endings.values());
  }

  /** A clean stop, for which the shovels still need their vhost. */
  private async leave(vhost: Vhost): Promise<void> {
    const runs = [...this.active].filter((run) => run.vhost === vhost);
    this.leaving.add(vhost);
    for (const run of runs) run.stop();
    await Promise.all(runs.map(({ record }) => this.endings.get(keyOf(vhost, record.name))));
  }

  private reconcile(): void {
    if (this.isClosed) return;
    for (const run of this.runs.values())
      if (!this.isCurrent(run) || !isDeepStrictEqual(this.tagsOf(run.record), run.tags)) run.stop();
    for (const vhost of this.host.broker.vhosts.values()) {
      this.forgetDeleted(vhost);
      for (const record of (vhost.isRunning && !this.leaving.has(vhost) && vhost.record.shovels) || [])
        if (!this.runs.has(keyOf(vhost, record.name))) this.launch(vhost, record);
    }
  }

  private launch(vhost: Vhost, record: ShovelRecord): void {
    const key = keyOf(vhost, record.name);
    const stopping = new Condition();
    const stopped = stopping.next();
    const run: Run = {
      vhost,
      record,
      tags: this.tagsOf(record),
      isStopped: false,
      stop: () => {
        if (run.isStopped) return;
        run.isStopped = true;
        this.runs.delete(key);
        run.shovel?.stop();
        stopping.notify();
      },
    };
    this.runs.set(key, run);
    this.active.add(run);
    vhost.engine.whileRunning(stopped).catch(run.stop);
    const ending = this.execute(run, this.endings.get(key), stopped)
      .catch((err) => this.noteFault(run, err))
      .finally(() => {
        if (this.endings.get(key) === ending) this.endings.delete(key);
        this.active.delete(run);
        this.forgetDeleted(vhost);
      });
    this.endings.set(key, ending);
  }

  private async execute(run: Run, earlier: Promise<void> | undefined, stopped: Promise<void>): Promise<void> {
    // Loaded here, so that a broker with no shovel starts without the client.
    const [{ Shovel }] = await Promise.all([import('./shovel.js'), earlier]);
    const { vhost, record } = run;
    run.shovel = new Shovel(this.host, vhost, record);
    if (!run.isStopped && (await run.shovel.run()) === 'finished') await this.deleteFinished(run);
    await stopped;
    const successor = this.successorOf(run);
    await run.shovel.cleanUp(successor?.id === record.id ? successor : undefined);
  }

  private async deleteFinished(run: Run): Promise<void> {
    const { vhost, record } = run;
    const { broker } = this.host;
    await broker.change((draft) => {
      if (this.isCurrent(run)) draft.deleteShovel(vhost.name, record.name);
    });
    broker.context.logger.info({ vhost: vhost.name, shovel: record.name }, 'shovel has finished');
  }

  private forgetDeleted(vhost: Vhost): void {
    forgetProgress(vhost, (id) => [...this.active].some(({ record }) => record.id === id));
  }

  /** A shovel itself takes a former source out of its record, which is no reason to start again. */
  private isCurrent(run: Run): boolean {
    const defined = (record?: ShovelRecord) => ({ ...record, formerSources: undefined });
    return isDeepStrictEqual(defined(this.successorOf(run)), defined(run.record));
  }

  private tagsOf(record: ShovelRecord): readonly string[] | undefined {
    return ownerOf(this.host.broker.users, record)?.tags;
  }

  /** The definition that the vhost now has under this run's name. */
  private successorOf({ vhost, record }: Run): ShovelRecord | undefined {
    const current = this.host.broker.vhosts.get(vhost.name)?.record;
    return current?.id === vhost.record.id ? findShovel(current, record.name) : undefined;
  }

  private noteFault(run: Run, err: unknown): void {
    run.fault = messageOf(err);
    this.host.broker.context.logger.error(
      { vhost: run.vhost.name, shovel: run.record.name, err },
      'shovel has failed',
    );
  }
}

function keyOf({ record }: Vhost, name: string): string {
  return `${record.id} ${name}`;
}
