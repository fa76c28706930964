import type { Start } from '../../arguments/stream-start.js';
import type { ClientIdentity } from './consumer.js';
import type { PendingMessages } from './inspection.js';

export interface PartitionStatus {
  readonly partition: number;
  readonly firstOffset: number;
  readonly nextOffset: number;
  readonly messages: number;
  readonly storedBytes: number;
}

export interface GroupStatus {
  readonly isShared: boolean;
  readonly members: { client: ClientIdentity | undefined; partitions: number[] }[];
  readonly lag: number;
  readonly unacknowledged: number;
  readonly retrying: number;
  readonly held: number;
  readonly skipped: number;
  readonly parked: number;
  readonly missed: number;
}

export interface GroupPosition {
  readonly partition: number;
  /** The first offset that is not settled. */
  readonly position: number;
  readonly lag: number;
  readonly owner: ClientIdentity | undefined;
}

/** Consumers that share one stored position in each partition of a stream. */
export interface ConsumerGroup extends PendingMessages {
  readonly memberCount: number;
  /** Whether some partition has a message from the group's position on. */
  readonly isBehind: boolean;
  /** When the oldest such message came, or infinity. It may read the disk. */
  readonly behindSince: number;
  status(): GroupStatus;
  positions(): GroupPosition[];
  /** These two throw while the group has members, or deliveries that are not settled. */
  reset(start: Start, partition: number | undefined): void;
  delete(): void;
}

/** What others may read of a group's stored definition. */
export interface StoredGroupName {
  kind: 'group';
  queueId: number;
  name: string;
}
