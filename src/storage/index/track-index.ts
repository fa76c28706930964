import type { Content } from '../../message/content.js';
import type { Message } from '../../message/message.js';
import type { BlockPacker } from '../bodies/block-packer.js';
import type { BlockStore } from '../bodies/block-store.js';
import { type RecordSource, RecordTable } from '../cache/record-table.js';
import { pageKey } from '../level/keys.js';
import { Page, pageNumberAt } from './page.js';
import { NO_PAGE } from './track-summary.js';

/** The packed part of a track: for each position, a row in a page that refers to a slot in a block. */
export class TrackIndex {
  readonly pages: RecordTable<Page>;

  constructor(
    trackId: number,
    public openPage: number,
    private readonly source: RecordSource,
    readonly blocks: BlockStore,
  ) {
    this.pages = new RecordTable(
      source,
      (pageNumber) => pageKey(trackId, pageNumber),
      (pageNumber, chunk) => new Page(pageNumber, chunk),
    );
  }

  pageAt(position: number): Page {
    return this.pages.get(pageNumberAt(position));
  }

  append(position: number, message: Message, packer: BlockPacker, expectedRows: number): void {
    if (pageNumberAt(position) !== this.openPage) {
      if (packer.isCold) this.pages.peek(this.openPage)?.makeCold();
      this.openPage = pageNumberAt(position);
      this.pages.add(Page.startingAt(position, expectedRows));
    }
    this.pageAt(position).append(position, message, packer.add(message), this.source.cache);
  }

  content(position: number): Content {
    const page = this.pageAt(position);
    return this.blocks.content(page.block(position), page.slot(position));
  }

  setReturns(position: number, returns: number): void {
    this.pageAt(position).setReturns(position, returns, this.source.cache);
  }

  release(position: number): void {
    const page = this.pageAt(position);
    this.blocks.release(page.block(position), page.slot(position));
    page.settle(position, this.source.cache);
    if (page.liveCount > 0) return;
    this.pages.delete(page.id, page.length);
    if (page.id === this.openPage) this.openPage = NO_PAGE;
  }
}
