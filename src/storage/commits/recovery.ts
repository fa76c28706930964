import { LogIds } from '../blocks/log-ids.js';
import { DamagedDataError, jsonPut, parseJson, sealedPut } from '../level/checksum.js';
import type { Garbage } from '../level/compactor.js';
import { type Database, deletion, type Operation } from '../level/database.js';
import { allOf, idOf, isJournalKey, KeyKind, LogKind, logKey, STATE_KEY } from '../level/keys.js';
import type { Witness } from '../level/witness.js';
import {
  type CheckpointState,
  type Commit,
  decodeUncompacted,
  encodeUncompacted,
  FIRST_STATE,
} from './commit.js';
import { applyChange, decodeJournalEntry } from './journal.js';

/** The journal does not record the size of what it deletes; this is a block's. */
const ASSUMED_DELETED_SIZE = 64 * 1024;

export interface Recovered {
  state: CheckpointState;
  wasClean: boolean;
  garbage: Garbage[];
}

/**
 * Folds the journal into the database as one checkpoint, so a crash during recovery changes nothing.
 * That commit also marks the store as running, before anything can be delivered.
 */
export async function replayJournal(
  database: Database,
  witness: Witness,
  makeDurable: (commit: Commit) => Promise<void>,
): Promise<Recovered> {
  const stored = database.findSync(STATE_KEY);
  const state = stored ? parseJson<CheckpointState>(stored) : { ...FIRST_STATE };
  const logKeys = await database.keys({ ...allOf(KeyKind.log), gte: logKey(state.nextLogId, LogKind.block) });

  const records = new Map<string, Buffer | undefined>();
  const garbage: Garbage[] = [];
  for (const key of logKeys.filter(isJournalKey)) {
    const bytes = database.readSync(key);
    const entry = decodeJournalEntry(bytes);
    if (entry.sequence !== ++state.sequence) {
      throw new DamagedDataError(`commit ${state.sequence} is missing`);
    }
    state.recordCount = entry.recordCount;
    for (const change of entry.changes) {
      const name = change.key.toString('latin1');
      const before = () => (records.has(name) ? records.get(name) : database.findSync(change.key));
      records.set(name, applyChange(change, before));
    }
    const ids = new LogIds(idOf(key));
    ids.take(bytes.length);
    state.nextLogId = ids.next;
    garbage.push({ key, size: bytes.length });
  }

  witness.assertReached(state.sequence);

  const operations: Operation[] = [];
  for (const [name, value] of records) {
    const key = Buffer.from(name, 'latin1');
    if (value) operations.push(sealedPut(key, value));
    else garbage.push({ key, size: key[0] === KeyKind.log ? ASSUMED_DELETED_SIZE : 0 });
  }
  for (const { key } of garbage) operations.push(deletion(key));

  garbage.push(...decodeUncompacted(state));
  const running = {
    ...state,
    sequence: state.sequence + 1,
    isClean: false,
    uncompacted: encodeUncompacted(garbage),
  };
  operations.push(jsonPut(STATE_KEY, running));
  await makeDurable({ epoch: running.epoch, sequence: running.sequence, operations });
  return { state: running, wasClean: state.isClean, garbage };
}
