import { Chunk } from '../../base/chunk.js';
import { type RecordSource, RecordTable } from '../cache/record-table.js';
import { StoredRecord } from '../cache/stored-record.js';
import { summaryKey } from '../level/keys.js';
import type { StoredTrack } from '../tracks/stored-track.js';
import { summarySize, type TrackSummary, writeSummary } from './track-summary.js';

/** The stored summaries of a durable store's tracks. Each commit updates those of the tracks that changed. */
export class SummaryTable {
  count = 0;

  private readonly changed: StoredTrack[] = [];
  private readonly records: RecordTable<StoredRecord>;

  /** @param tracks all of the store's, from which `update` removes the retired ones that are empty */
  constructor(
    private readonly source: RecordSource,
    private readonly tracks: Set<StoredTrack>,
  ) {
    this.records = new RecordTable(source, summaryKey, (id, chunk) => new StoredRecord(id, chunk));
  }

  markChanged(track: StoredTrack): void {
    track.isListedChanged = true;
    this.changed.push(track);
  }

  update(): void {
    for (const track of this.changed.splice(0)) {
      track.isListedChanged = false;
      const summary = track.summary();
      const isEmpty =
        summary.count === 0 && track.purged.length === 0 && (!track.hints.keepsPositions || track.isRetired);
      if (isEmpty) {
        if (track.hasStoredSummary) this.records.delete(track.id, 0);
        if (track.isRetired && track.count === 0) this.tracks.delete(track);
      } else this.put(track, summary);
      this.count += Number(!isEmpty) - Number(track.hasStoredSummary);
      track.hasStoredSummary = !isEmpty;
    }
  }

  /** Reuses the cached record if the size is the same, since one commit may update thousands. */
  private put({ id, hasStoredSummary }: StoredTrack, summary: TrackSummary): void {
    const size = summarySize(summary);
    const known = this.records.peek(id);
    const record = known?.length === size ? known : new StoredRecord(id, new Chunk(Buffer.alloc(size)));
    writeSummary(summary, record.chunk);
    if (record === known) this.source.cache.markChanged(record, 0, size);
    else if (hasStoredSummary) this.records.replace(record);
    else this.records.add(record);
  }
}
