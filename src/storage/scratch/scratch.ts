import { Chunk } from '../../base/chunk.js';
import { type RecordSource, RecordTable } from '../cache/record-table.js';
import { StoredRecord } from '../cache/stored-record.js';
import { CHECKSUM_SIZE } from '../level/checksum.js';
import { scratchKey } from '../level/keys.js';

export const PAGE_SIZE = 4096;
/** A page's first usable byte, after its checksum. */
export const PAGE_START = CHECKSUM_SIZE;

/** Pages for indexes that a start can rebuild. They count towards the memory budget, and spill past it. */
export class Scratch {
  private readonly pages: RecordTable<StoredRecord>;
  private lastId = 0;

  constructor(private readonly source: RecordSource) {
    this.pages = new RecordTable(source, scratchKey, (id, chunk) => new StoredRecord(id, chunk));
  }

  /** Returns the id of a new page of zeros, which is never 0. */
  create(): number {
    this.pages.add(new StoredRecord(++this.lastId, new Chunk(Buffer.alloc(PAGE_SIZE))));
    return this.lastId;
  }

  /** The view is valid until the end of this synchronous step, after which the page may be evicted. */
  read(id: number): DataView {
    return this.pages.get(id).chunk.view;
  }

  edit(id: number): DataView {
    const page = this.pages.get(id);
    this.source.cache.markChanged(page, 0, PAGE_SIZE);
    return page.chunk.view;
  }

  free(id: number): void {
    this.pages.delete(id, PAGE_SIZE);
  }
}
