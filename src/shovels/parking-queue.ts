import { preconditionFailed } from '../base/errors.js';
import { INTERNAL_USER } from '../broker/access/users.js';
import { explainBlock } from '../broker/publish-gate.js';
import { parkingQueues } from '../broker/topology/parking.js';
import type { Vhost } from '../broker/vhost.js';
import type { RawMessage } from '../client/message.js';
import { parkingNameOf } from '../definitions/shovel-parking.js';
import { localUri, ShovelUri } from '../definitions/shovel-uri.js';
import { parkedMessage, unparked } from './parked-message.js';
import { queueReader, type Source } from './source.js';
import { parkedCount } from './status.js';

/** Keeps what a shovel's destination will not take. It is in the shovel's own vhost, which is open wherever the shovel runs. */
export class ParkingQueue {
  readonly name: string;

  constructor(
    private readonly vhost: Vhost,
    private readonly shovel: string,
  ) {
    this.name = parkingNameOf(shovel);
  }

  get count(): number {
    return parkedCount(this.vhost, this.shovel);
  }

  /** Throws if there is no room. The message is safe once the promise resolves. */
  park(delivery: RawMessage, reason: string): Promise<void> {
    const { vhost, name } = this;
    if (!vhost.isRunning) throw vhost.downError();
    if (vhost.gate.noRoom) throw preconditionFailed(explainBlock(vhost.gate.noRoom));
    const queues = parkingQueues(vhost, { name, owner: undefined });
    if (queues.length === 0) throw preconditionFailed('the vhost has reached its max-queues limit');
    const message = parkedMessage(delivery, reason);
    vhost.engine.guard(() => vhost.engine.publish(message, queues));
    return vhost.engine.whileRunning(vhost.engine.barrier());
  }

  /** The first `count` of those that are parked now. */
  asSource(count: number): Source {
    const { name } = this;
    return {
      uris: [new ShovelUri(localUri(this.vhost.name))],
      user: INTERNAL_USER,
      prepare: async (link) => ({
        queue: name,
        limit: Math.min(count, (await link.findQueue(name))?.messageCount ?? 0),
        reader: { ...queueReader(), restore: unparked },
      }),
    };
  }

  deleteIfEmpty(): void {
    const { vhost } = this;
    const queue = vhost.topology.queues.get(this.name);
    if (queue && vhost.isRunning && this.count === 0) vhost.engine.guard(() => vhost.topology.delete(queue));
  }
}
