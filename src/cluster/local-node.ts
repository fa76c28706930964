import type { WorkLimiter } from '../base/work-limiter.js';
import type { Broker } from '../broker/broker.js';
import type { Peers } from './peers/peers.js';
import type { Heartbeats } from './peers/heartbeats.js';
import type { SharedState } from './state/shared-state.js';

/** What the parts of a cluster know of the node that they run on. */
export interface LocalNode {
  readonly name: string;
  readonly life: string;
  readonly broker: Broker;
  readonly state: SharedState;
  readonly peers: Peers;
  readonly heartbeats: Heartbeats;
  /** Each takes buffers that are outside the memory budget, and a node may hand over thousands of vhosts at once. */
  readonly spillTransfers: WorkLimiter;
  isStopping: boolean;
}
