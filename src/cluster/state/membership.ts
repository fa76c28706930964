import type { Logger } from 'pino';
import { StartupError } from '../../base/errors.js';
import { reasonOf } from '../etcd/errors.js';
import type { Lease } from '../etcd/etcd.js';
import { LEASE_SECONDS, pause, RENEW_MS, RETRY_MS } from '../timing.js';
import type { MemberRecord } from './records.js';
import { keepWatermark, writeWatermark } from './revision-watermark.js';
import type { SharedState } from './shared-state.js';

/** Keeps this node's entry in etcd, under a lease. */
export class Membership {
  /** How often the entry has been lost since the start. */
  losses = 0;

  private lease: Lease | undefined;
  private standing: 'member' | 'lost' | 'kept out' = 'member';

  constructor(
    private readonly state: SharedState,
    private readonly name: string,
    private readonly logger: Logger,
  ) {}

  /** Registers the node, and ends a drain from its last run. */
  async join(record: MemberRecord): Promise<void> {
    const { state, name } = this;
    if (!this.isNameFree(record)) {
      // The entry may be that of a crashed run, and only a grant tells how long its lease can last.
      await this.grant();
      await state.changed.until(() => this.isNameFree(record), 2 * state.leaseMs);
    }
    await this.grant();
    await this.register(record);
    await writeWatermark(state, name);
    await state.update('nodes', name, (node) =>
      node && node.state !== 'draining' ? undefined : { state: 'active' },
    );
  }

  async keepAlive(record: MemberRecord, stopped: AbortSignal): Promise<void> {
    void keepWatermark(this.state, this.name, stopped);
    while (!stopped.aborted) {
      const problem = await this.renew(record, stopped).then(() => undefined, reasonOf);
      if (stopped.aborted) return;
      if (problem === undefined) {
        if (this.standing !== 'member')
          this.logger.warn('this node had lost its lease, and has joined again');
        this.standing = 'member';
      } else if (this.standing === 'lost') {
        this.standing = 'kept out';
        this.logger.error({ reason: problem }, 'this node cannot join again, and keeps trying');
      } else if (!this.isListed(record)) this.reportLoss(`it could not be renewed: ${problem}`);
      await pause(problem === undefined ? RENEW_MS : RETRY_MS, stopped);
    }
  }

  /** Revokes the lease, so that the other nodes need not wait for it to end. */
  async leave(): Promise<void> {
    if (this.lease) await this.state.etcd.revokeLease(this.lease).catch(() => {});
  }

  private async renew(record: MemberRecord, stopped: AbortSignal): Promise<void> {
    const { state } = this;
    const isAlive =
      this.lease !== undefined &&
      (await state.etcd.renewLease(this.lease).catch((error) => {
        state.writeAlarm.onFailedWrite(error);
        throw error;
      }));
    if (stopped.aborted || (isAlive && this.isListed(record))) return;
    this.reportLoss(isAlive ? 'its entry was removed from etcd' : 'it had ended before it was renewed');
    if (state.refusal) throw new Error(state.refusal);
    await state.refresh();
    if (!isAlive) await this.grant();
    if (!stopped.aborted) await this.register(record);
  }

  private reportLoss(reason: string): void {
    if (this.standing !== 'member') return;
    this.standing = 'lost';
    this.losses++;
    this.logger.error({ reason }, 'this node has lost its lease, so other nodes may take over its vhosts');
  }

  private isListed({ life }: MemberRecord): boolean {
    return this.state.view.find('members', this.name).record?.life === life;
  }

  /** An entry with the address that this process now listens on is from its last run. */
  private isNameFree({ host, port }: MemberRecord, known = this.state.view.members.get(this.name)): boolean {
    return !known || (known.host === host && known.port === port);
  }

  private async grant(): Promise<void> {
    this.lease = await this.state.etcd.grantLease(LEASE_SECONDS);
    const { seconds } = this.lease;
    if (seconds * 1000 > this.state.leaseMs)
      this.logger.warn(
        { asked: LEASE_SECONDS, granted: seconds },
        "etcd's election timeout allows no shorter lease, so a failover takes that many seconds or more",
      );
    this.state.leaseMs = seconds * 1000;
  }

  private async register(record: MemberRecord): Promise<void> {
    const { state, name } = this;
    const edit = (known?: MemberRecord) => (this.isNameFree(record, known) ? record : undefined);
    if (await state.update('members', name, edit, this.lease?.id)) return;
    const { host, port } = state.view.members.get(name) ?? {};
    throw new StartupError('CLUSTER_REFUSED', `a node named ${name} is already running at ${host}:${port}`);
  }
}
