import { createHash } from 'node:crypto';
import { cutText } from '../base/cut-text.js';
import { SHOVEL_PARKING_PREFIX, withoutLineBreaks } from '../broker/topology/names.js';

/** It has no id in it, so that a shovel which is deleted and made again finds what was parked. */
export function parkingNameOf(shovel: string): string {
  const stem = withoutLineBreaks(cutText(shovel, 200));
  const digest = stem === shovel ? '' : `.${createHash('sha256').update(shovel).digest('hex').slice(0, 12)}`;
  return `${SHOVEL_PARKING_PREFIX}${stem}${digest}.parked`;
}
