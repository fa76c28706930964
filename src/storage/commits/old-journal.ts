import { type Database, deletion } from '../level/database.js';
import { isJournalKey, LogKind, logKey } from '../level/keys.js';

const KEYS_PER_WRITE = 1000;

/**
 * Deletes the journal entries of a key range that lie below `journalStart`, which a checkpoint has ended.
 * A checkpoint leaves them: tombstones among live blocks would make LevelDB rewrite all those blocks.
 */
export async function deleteOldJournal(
  database: Database,
  first: Buffer,
  last: Buffer,
  journalStart: number,
): Promise<void> {
  const inUse = logKey(journalStart, LogKind.block);
  const end = last.compare(inUse) < 0 ? { lte: last } : { lt: inUse };
  const start = logKey(0, LogKind.block);
  let range: { gte?: Buffer; gt?: Buffer } = { gte: first.compare(start) > 0 ? first : start };
  for (;;) {
    const keys = await database.keys({ ...range, ...end, limit: KEYS_PER_WRITE });
    const old = keys.filter(isJournalKey);
    if (old.length > 0) await database.write(old.map(deletion), true);
    if (keys.length < KEYS_PER_WRITE) return;
    range = { gt: keys.at(-1) };
  }
}
