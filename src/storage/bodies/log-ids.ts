import { BYTES_PER_LOG_ID } from '../level/keys.js';

/** Hands out the ascending ids of blocks and journal entries. */
export class LogIds {
  constructor(public next: number) {}

  take(size: number): number {
    const id = this.next;
    this.next = logIdAfter(id, size);
    return id;
  }
}

export function logIdAfter(id: number, size: number): number {
  return id + Math.ceil(size / BYTES_PER_LOG_ID);
}
