import { BYTES_PER_LOG_ID } from '../level/keys.js';

/** Hands out the ascending ids of blocks and journal entries. */
export class LogIds {
  constructor(public next: number) {}

  take(size: number): number {
    const id = this.next;
    this.next += Math.ceil(size / BYTES_PER_LOG_ID);
    return id;
  }
}
