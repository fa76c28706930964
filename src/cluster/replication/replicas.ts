import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { noneIfMissing, VHOSTS } from '../../storage/folder/folder-layout.js';
import type { LocalNode } from '../local-node.js';
import { holdersOf } from '../state/records.js';
import { CopyFolder } from './copy-folder.js';
import { type FollowRequest, HANDOVER, type HandoverRequest, REPLICATION } from './frames.js';
import { Replica } from './replica.js';

/** Has a replica for each vhost that is placed on this node, and deletes the copies of those that no longer are. */
export class Replicas {
  /** By the vhost's id. */
  readonly all = new Map<string, Replica>();
  private readonly removals = new Map<string, Promise<void>>();
  private isClosed = false;

  constructor(private readonly node: LocalNode) {
    node.peers.serve<FollowRequest>(REPLICATION, async (call) =>
      (await this.calledBy(call.request)).follow(call),
    );
    node.peers.serve<HandoverRequest>(HANDOVER, async (call) =>
      (await this.calledBy(call.request)).receiveSpill(call),
    );
  }

  /** Makes a replica for each copy on disk, so that `review` deletes those that are no longer placed here. */
  async load(): Promise<void> {
    const { folder } = this.node.broker;
    for (const id of await readdir(join(folder.path, VHOSTS)).catch(noneIfMissing))
      if (await CopyFolder.isClusterMade(folder, id)) this.add(id);
  }

  tick(): void {
    for (const replica of this.all.values()) replica.tick();
  }

  review(): void {
    const { name, state, broker } = this.node;
    if (this.isClosed) return;
    const ids = new Set(Array.from(broker.vhosts.values(), ({ record }) => record.id));
    const isPlacedHere = (id: string): boolean | undefined => {
      const placement = state.view.vhosts.get(id);
      return ids.has(id) && placement && holdersOf(placement).includes(name);
    };
    for (const id of ids) if (!this.all.has(id) && !this.removals.has(id) && isPlacedHere(id)) this.add(id);
    for (const [id, replica] of this.all) {
      // Undefined means that the vhost exists and has no placement yet, and then its copy is kept.
      if (isPlacedHere(id) === false) this.remove(id, replica);
      else replica.review();
    }
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([
      ...Array.from(this.all.values(), (replica) => replica.close(false)),
      ...this.removals.values(),
    ]);
  }

  private async calledBy({ vhostId }: FollowRequest): Promise<Replica> {
    // The leader may have heard of the placement first.
    if (!this.all.has(vhostId)) await this.node.state.refresh();
    const replica = this.all.get(vhostId);
    if (!replica) throw new Error('the vhost is not placed here');
    return replica;
  }

  private add(id: string): void {
    const { broker } = this.node;
    this.all.set(
      id,
      new Replica(this.node, id, broker.context.logger.child({ vhost: broker.vhostById(id)?.name })),
    );
  }

  private remove(id: string, replica: Replica): void {
    this.all.delete(id);
    const removal = replica
      .close(true)
      .catch((err) => this.node.broker.context.logger.error({ err }, 'a copy was not deleted'))
      .finally(() => this.removals.delete(id));
    this.removals.set(id, removal);
  }
}
