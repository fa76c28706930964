import { condense, type Garbage } from '../level/compactor.js';
import type { Database, Operation } from '../level/database.js';

/** One atomic change of a vhost's durable state. Applying commits in sequence reproduces its database. */
export interface Commit {
  readonly epoch: number;
  readonly sequence: number;
  readonly operations: Operation[];
}

/** The one step that declares a commit durable. Nothing is confirmed or reclaimed before it resolves. */
export type MakeDurable = (database: Database, commit: Commit) => Promise<void>;

/** Written by each checkpoint. Recovery starts here. */
export interface CheckpointState {
  epoch: number;
  sequence: number;
  nextLogId: number;
  /** How many definitions and summaries there are. Nothing refers to those, so only this shows that one is lost. */
  recordCount: number;
  /** Whether the summaries' cursors are exact, as they are after a clean stop. */
  isClean: boolean;
  /** Keys, in hex, that bound the ranges still to be compacted, with the dead bytes in them. */
  uncompacted: [key: string, size: number][];
}

export const FIRST_STATE: CheckpointState = {
  epoch: 1,
  sequence: 0,
  nextLogId: 0,
  recordCount: 0,
  isClean: true,
  uncompacted: [],
};

export function encodeUncompacted(garbage: readonly Garbage[]): CheckpointState['uncompacted'] {
  return condense(garbage).map(({ key, size }) => [key.toString('hex'), size]);
}

export function decodeUncompacted({ uncompacted }: CheckpointState): Garbage[] {
  return uncompacted.map(([key, size]) => ({ key: Buffer.from(key, 'hex'), size }));
}
