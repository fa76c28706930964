import { Deque } from '../../base/deque.js';

/** What a partition may deliver in one turn, as `WORK_PER_TURN` counts it: about one block. */
const WORK_PER_PARTITION = 64;

/** The partitions that may have a message for one member, or for a shared group, taking turns. */
export class RunQueue<Cursor extends { isListed: boolean }> {
  isLoading = false;
  isDue = false;
  private cursors = new Deque<Cursor>();
  private spent = 0;

  get first(): Cursor | undefined {
    return this.cursors.first();
  }

  add(cursor: Cursor): void {
    if (!cursor.isListed) this.cursors.push(cursor);
    cursor.isListed = true;
  }

  removeFirst(): Cursor {
    const cursor = this.cursors.shift() as Cursor;
    cursor.isListed = false;
    this.spent = 0;
    return cursor;
  }

  /** Sends the first to the back once it has had its share. */
  spend(work: number): void {
    this.spent += work;
    if (this.spent >= WORK_PER_PARTITION) this.add(this.removeFirst());
  }

  clear(): void {
    this.cursors = new Deque();
  }
}
