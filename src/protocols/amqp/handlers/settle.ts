import type { Outcome } from '../../../engine/port/consumer.js';
import type { Delivery } from '../../common/unsettled.js';
import type { Channel } from '../channel/channel.js';

/** basic.ack, basic.nack and basic.reject. */
export function settle(channel: Channel, tag: number, multiple: boolean, outcome: Outcome): void {
  const { unsettled } = channel.deliveries;
  if (multiple) for (const delivery of unsettled.takeUpTo(tag)) settleOne(channel, delivery, outcome);
  else settleOne(channel, unsettled.take(tag), outcome);
}

function settleOne(channel: Channel, delivery: Delivery, outcome: Outcome): void {
  (channel.transaction ?? channel.deliveries).settle(delivery, outcome);
}
