import type { StoredGroupName } from '../port/consumer-group.js';
import type { CursorProgress } from './cursor.js';

/** A group's definition. Each list has an entry for each partition. */
export interface StoredGroup extends StoredGroupName {
  positions: number[];
  deliveredBelow: number[];
  skipped: number;
  parked: number;
  missed: number;
  /** By partition. */
  progress?: Record<number, CursorProgress>;
  /** The queue id of the tracks of its retries. */
  retriesId?: number | undefined;
}

export function isStoredGroup(definition: unknown): definition is StoredGroup {
  return (definition as StoredGroup).kind === 'group';
}

export function groupKey(queueId: number, name: string): string {
  return `group:${queueId}:${name}`;
}
