import { Deque } from '../../base/deque.js';
import { guarded } from '../../storage/storage-context.js';
import type { QueueHost } from '../services.js';

/**
 * Messages that wait their turn to be dead-lettered or set aside for a retry, because one frame can
 * doom more than fit in memory. Until it is moved each stays a taken message, so a crash loses none.
 */
export class MoveBacklog<T> {
  private readonly waiting = new Deque<T>();
  private onEmpty: (() => void) | undefined;

  constructor(
    private readonly host: QueueHost,
    private readonly move: (item: T) => void,
  ) {}

  get isEmpty(): boolean {
    return this.waiting.length === 0;
  }

  add(item: T): void {
    const { pace } = this.host;
    if (this.host.isInTransaction || (this.isEmpty && pace.hasRoom)) {
      this.move(item);
      return;
    }
    if (this.isEmpty) this.drainLater();
    this.waiting.push(item);
    pace.waiting++;
  }

  whenEmpty(callback: () => void): void {
    this.onEmpty = callback;
  }

  private drainLater(): void {
    this.host.pace.whenRoom(guarded(this.host.context, () => this.drain()));
  }

  /** Each round moves at least one: the block read for it can itself be what exceeds the budget. */
  private drain(): void {
    const { pace } = this.host;
    do {
      // It leaves the list last, so that what its move dooms lines up behind it.
      this.move(this.waiting.at(0));
      this.waiting.shift();
      pace.waiting--;
    } while (!this.isEmpty && pace.hasRoom);

    if (!this.isEmpty) {
      this.drainLater();
      return;
    }
    const { onEmpty } = this;
    this.onEmpty = undefined;
    onEmpty?.();
  }
}
