import type { WorkLimiter } from '../base/work-limiter.js';
import type { Broker } from '../broker/broker.js';
import type { Heartbeats } from './peers/heartbeats.js';
import type { Peers } from './peers/peers.js';
import type { SharedState } from './state/shared-state.js';

/** What the parts of a cluster know of the node that they run on. */
export interface LocalNode {
  readonly name: string;
  /** This process's incarnation id, new at each start. etcd and the frames have it under this name. */
  readonly life: string;
  readonly broker: Broker;
  readonly state: SharedState;
  readonly peers: Peers;
  readonly heartbeats: Heartbeats;
  /** Limits handovers, whose buffers are outside the memory budget. A node may lead thousands of vhosts. */
  readonly spillTransfers: WorkLimiter;
  isStopping: boolean;
}
