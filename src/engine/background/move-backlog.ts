import { Deque } from '../../base/deque.js';
import { guarded } from '../../storage/storage-context.js';
import type { Services } from '../services.js';

/**
 * Messages that wait their turn to be dead-lettered or set aside for a retry, because one frame can
 * reject more than fit in memory. Until it is moved each stays a taken message, so a crash loses none.
 */
export class MoveBacklog<T> {
  private readonly waiting = new Deque<T>();
  private onEmpty: (() => void) | undefined;

  constructor(
    private readonly services: Pick<Services, 'pacer' | 'intake'>,
    private readonly move: (item: T) => void,
  ) {}

  get isEmpty(): boolean {
    return this.waiting.length === 0;
  }

  add(item: T): void {
    const { pacer } = this.services;
    if (this.services.intake.isInTransaction || (this.isEmpty && pacer.hasRoom)) {
      this.move(item);
      return;
    }
    if (this.isEmpty) this.drainLater();
    this.waiting.push(item);
    pacer.backlogged++;
  }

  whenEmpty(callback: () => void): void {
    this.onEmpty = callback;
  }

  private drainLater(): void {
    this.services.pacer.whenRoom(guarded(this.services.pacer.context, () => this.drain()));
  }

  /** Moves at least one message, since the block that was read for it may be what exceeds the memory budget. */
  private drain(): void {
    const { pacer } = this.services;
    do {
      // It leaves the list last, so that the dead letters that its move causes line up behind it.
      this.move(this.waiting.at(0));
      this.waiting.shift();
      pacer.backlogged--;
    } while (!this.isEmpty && pacer.hasRoom);

    if (!this.isEmpty) {
      this.drainLater();
      return;
    }
    const { onEmpty } = this;
    this.onEmpty = undefined;
    onEmpty?.();
  }
}
