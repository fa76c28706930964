import type { Logger } from 'pino';
import { Condition } from '../../base/condition.js';
import { isWriteRefusal, reasonOf } from '../etcd/errors.js';
import type { Etcd } from '../etcd/etcd.js';

const PROBE_MS = 2000;
const PROBE_MS_WHEN_FAILING = 500;
/** Fewer failed probes could be due to an election among etcd's members. */
const MOST_FAILURES = 3;
/** A login can have other rights in each folder. */
const PROBED_KEYS = ['catalog/probe', 'state/members/probe', 'state/vhosts/probe'];

/** On while etcd answers reads and takes no writes. It probes, since a quiet cluster writes nothing until a node fails. */
export class WriteAlarm {
  /** What etcd said, while the alarm is on. */
  reason: string | undefined;

  private failures = 0;
  private isProbeDue = false;
  private readonly due = new Condition();

  constructor(
    private readonly etcd: Etcd,
    private readonly read: () => Promise<unknown>,
    private readonly logger: Logger,
  ) {}

  async watch(stopped: AbortSignal): Promise<void> {
    stopped.addEventListener('abort', () => this.due.notify());
    while (!stopped.aborted) {
      await this.probe();
      const isFailing = this.failures > 0 || this.reason !== undefined;
      this.isProbeDue = false;
      await this.due.until(
        () => stopped.aborted || (this.isProbeDue && !isFailing),
        isFailing ? PROBE_MS_WHEN_FAILING : PROBE_MS,
      );
    }
  }

  onFailedWrite(error: unknown): void {
    if (isWriteRefusal(error)) this.raise(error);
    this.isProbeDue = true;
    this.due.notify();
  }

  private async probe(): Promise<void> {
    try {
      await this.etcd.probeWrite(PROBED_KEYS);
      if (this.reason) this.logger.info('etcd takes writes again');
      this.reason = undefined;
      this.failures = 0;
    } catch (error) {
      // If reads fail too, etcd is unreachable, which is another alarm.
      this.failures = await this.read().then(
        () => this.failures + 1,
        () => 0,
      );
      if (this.failures >= (isWriteRefusal(error) ? 1 : MOST_FAILURES)) this.raise(error);
    }
  }

  private raise(error: unknown): void {
    const reason = reasonOf(error);
    if (!this.reason)
      this.logger.error(
        { reason },
        'etcd refuses writes; leaders, in-sync sets, users and vhosts cannot change',
      );
    this.reason = reason;
  }
}
