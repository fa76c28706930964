import { cutText } from '../../base/cut-text.js';

export const PARKING_SUFFIX = '.dead-letter';
const LONGEST_NAME = 255;

export interface ParkingPlace {
  readonly name: string;
  /** What an exclusive queue parks goes with its connection, as its other messages do. */
  readonly owner?: object | undefined;
}

/** The queue that keeps what has used up its retries and has no dead-letter exchange. */
export function parkingQueueName(queue: string): string {
  return cutText(queue, LONGEST_NAME - PARKING_SUFFIX.length) + PARKING_SUFFIX;
}
