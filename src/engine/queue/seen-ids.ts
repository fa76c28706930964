import { headerKey, messageIdKey, shortened } from '../../message/keys.js';
import { Literal } from '../../message/literal.js';
import type { Message } from '../../message/message.js';
import { HashIndex, NOT_FOUND } from '../../storage/scratch/hash-index.js';
import { IndexLoader } from '../../storage/scratch/index-loader.js';
import type { Track } from '../../storage/tracks/track.js';
import { BackgroundJob, NEVER, type NextStep } from '../background/background-job.js';
import { walk } from '../background/walk.js';
import { deathKey } from '../dead-letters/death-id.js';
import type { QueueInfo } from '../port/queue-info.js';
import type { Services } from '../services.js';

const DEDUPLICATION_HEADER = Literal.short('x-deduplication-header');
/** Ids past the window count for nothing, so they can be forgotten in batches. */
const FORGET_AFTER_MS = 100;

/** A dead letter that a client brings back to its queue is no duplicate, so its latest death is a part of its id. */
export function deduplicationId(message: Message, queue: string): string | undefined {
  if (message.isRepublished) return undefined;
  const id = headerKey(message, DEDUPLICATION_HEADER) ?? messageIdKey(message);
  const death = id === undefined ? undefined : deathKey(message, queue);
  return shortened(death === undefined ? id : `${id}\0${death}`);
}

/** The ids that a queue has taken within its deduplication window, each as the body of a message in one track. */
export class SeenIds {
  private readonly index: HashIndex;
  private readonly forgetting: BackgroundJob;
  private isIndexed: boolean;

  constructor(
    readonly track: Track,
    private readonly queue: Pick<QueueInfo, 'settings'>,
    private readonly services: Pick<Services, 'context' | 'editor' | 'pacer' | 'scratch'>,
  ) {
    this.index = new HashIndex(services.scratch);
    this.forgetting = new BackgroundJob(services.pacer, (now) => this.forgetNext(now));
    track.hints.outlivesOthers = true;
    this.isIndexed = track.readyCount === 0;
  }

  get count(): number {
    return this.track.readyCount;
  }

  /** At start-up, before anything is published. */
  async load(): Promise<void> {
    if (this.isIndexed) return;
    const { track, index, services } = this;
    const loader = new IndexLoader(index, services.scratch);
    const now = services.context.clock.now();
    await walk(services.pacer, track, { next: 0 }, (position) => {
      if (this.endOf(position) > now) loader.gather(this.idAt(position), position);
    });
    while (loader.drain((hash, position) => this.keepLatest(hash, position))) {
      const waiting = services.pacer.yieldIfBusy();
      if (waiting) await waiting;
    }
    this.isIndexed = true;
    this.wake();
  }

  has(id: string, now: number): boolean {
    const isSame = (position: number) => this.endOf(position) > now && this.idAt(position) === id;
    return this.index.find(this.index.hash(id), isSame) !== NOT_FOUND;
  }

  add(id: string, { order, enqueuedAt }: Message): void {
    const { track, index } = this;
    const hash = index.hash(id);
    // Or an id that comes again after each window would collect entries, while the background job is behind.
    const earlier = index.find(hash, (position) => this.endOf(position) <= enqueuedAt);
    if (earlier !== NOT_FOUND) index.delete(hash, earlier);
    const record = this.services.editor.bare(id);
    record.order = order;
    record.enqueuedAt = enqueuedAt;
    index.add(hash, track.tail);
    track.append(record);
    if (track.readyCount === 1) this.forgetting.runBy(this.endOf(track.head) + FORGET_AFTER_MS);
  }

  /** The window may have changed. */
  wake(): void {
    if (this.isIndexed) this.forgetting.runBy(0);
  }

  clear(): void {
    this.track.purge();
    this.index.clear();
    this.isIndexed = true;
  }

  stop(): void {
    this.forgetting.stop();
  }

  /** After the window was widened, the track can have one id many times. The index gets the latest. */
  private keepLatest(hash: number, position: number): void {
    const { index } = this;
    const twin = index.find(hash, (other) => this.idAt(other) === this.idAt(position));
    if (twin > position) return;
    if (twin !== NOT_FOUND) index.delete(hash, twin);
    index.add(hash, position);
  }

  private endOf(position: number): number {
    return this.track.enqueuedAt(position) + this.queue.settings.deduplicationWindow;
  }

  private idAt(position: number): string {
    const { chunk, bodyStart, bodyEnd } = this.track.content(position);
    return chunk.bytes.toString('latin1', bodyStart, bodyEnd);
  }

  private forgetNext(now: number): NextStep {
    const { track, index } = this;
    if (track.readyCount === 0) return NEVER;
    const position = track.head;
    if (this.endOf(position) > now) return this.endOf(position) + FORGET_AFTER_MS;
    const loading = track.load(position);
    if (loading) return loading;
    index.delete(index.hash(this.idAt(position)), position);
    track.settle(track.take(), false);
    return now;
  }
}
